/*
 * What `xtrack --pid` and the shim tell each other. The recorder points one stopped thread at the shim's entry, on a
 * stack of its own and with the arguments as the argument. From there the thread needs no tracer to get back to its
 * work.
 */
#pragma once
#include "common/protocol/protocol.h"

#define ATTACH_ENTRY_SYMBOL "xtrack_attach"

/* The shim of release 0.1.0 has this instead. */
#define FORMER_ATTACH_SYMBOL "xtrack_attach_open"

#define OTHER_RELEASE_MESSAGE "it has loaded the library of another release of xtrack; use that release, or restart it"

enum attach_state {
	ATTACH_RUNNING,
	ATTACH_OTHER_VERSION,
	ATTACH_OFFERS_SOCKET, /* the recorder is to take `socket` and send the welcome there */
	ATTACH_JOINED,
	ATTACH_BUSY, /* try again: another attach is under way, or the shim's lock is held */
	ATTACH_BEING_RECORDED,
	ATTACH_CANNOT_PATCH,
	ATTACH_NO_SOCKET,
	ATTACH_NO_WELCOME,
	ATTACH_NO_RESOURCES,
};

struct attach_arguments {
	/* These are the same in every release. */
	uint32_t version;
	_Atomic uint32_t state;
	uint64_t idle_signal;            /* the shim raises it to tell of a new state; may be 0 */
	uint64_t frame, system_call;     /* the thread ends by jumping to `system_call` with its stack at `frame` */
	uint64_t mapping, mapping_bytes; /* that call unmaps this range: its stack and these arguments */

	int32_t socket, error;
	bool may_start_thread, may_unlock, may_inspect_sharing;
	_Atomic bool is_accepted;              /* the recorder, and no other process, has accepted the connection */
	char listener[SOCKET_NAME_LENGTH + 1]; /* an abstract socket in the thread's network namespace, or "" */
	char preload_path[PRELOAD_PATH_BYTES]; /* "" if exec is not to be followed */
};
