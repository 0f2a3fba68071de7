/* Has a borrowed thread map the shim, unless it is there, and run it to join the recording. */
#pragma once
#include "recorder/attach/install_plan.h"
#include "recorder/attach/seccomp.h"
#include "recorder/attach/stopped_thread.h"
#include "recorder/attach/welcome_server.h"

enum outcome { NOT_YET, INJECTED, FAILED };

struct remote_load {
	struct stopped_thread *stopped;
	uint64_t entry;                  /* of a shim that is there already, or 0 */
	const struct install_plan *plan; /* otherwise */
	struct welcome_server *server;
	struct forbidden_calls forbidden;
	const char *obstacle; /* out, with NOT_YET: to follow "thread 123 " */
};

/* The thread is released afterwards, or left to restore itself. After NOT_YET, read the map again. */
enum outcome remote_load_run(struct remote_load *load, struct xt_error *err);
