/*
 * How a traced process joins a recording. It connects to the recorder's socket and sends a hello; the welcome that
 * comes back carries the descriptors of the shared memory (see ring.h). Both ends are always of the same build.
 */
#pragma once
#include "common/protocol/arch/cpu.h"

#define PROTOCOL_VERSION 2

/* "SOCKET:TOKEN:UID": the abstract socket's name, the secret that admits a process, and the recorder's user. */
#define RECORDER_VARIABLE "XTRACK_RECORDER"

/* Where that socket also has a file, once a process in another network namespace has asked for it. */
#define SOCKET_FOLDER "/dev/shm/"

/* With this variable set, the shim itself runs `xtrack SERVE_OPTION`, and gives it a socket that needs no token. */
#define OUTPUT_VARIABLE "XTRACK_OUTPUT"
#define SERVE_OPTION "--serve-preload"
enum { SERVE_SOCKET_FD = 3, PRELOAD_PATH_BYTES = 1024 };

enum { SOCKET_NAME_LENGTH = 24, TOKEN_LENGTH = 32, ADDRESS_BYTES = SOCKET_NAME_LENGTH + TOKEN_LENGTH + 16 };

/* A token of only these is withheld. The sender must then be a traced process's child, of the same user. */
enum { WITHHELD_TOKEN_CHARACTER = '-' };

enum hello_kind {
	HELLO_JOIN,        /* text: the command line */
	HELLO_UNTRACEABLE, /* text: a program about to be started; obstacle: why it cannot be traced */
};

struct hello {
	uint32_t version, kind;
	char token[TOKEN_LENGTH];
	uint32_t obstacle;
	bool replaces_sender; /* exec, not spawn */
	char text[2048];      /* the message ends with the text's NUL */
};

enum unwinder { UNWINDER_CACHED, UNWINDER_LIBUNWIND, UNWINDER_VERIFY };

enum { WELCOME_FD_CONTROL, WELCOME_FD_RINGS, WELCOME_FD_COUNT };

struct welcome {
	uint32_t version, unwinder;
	uint32_t recorder_tid; /* what the shared control's `alive` holds while the recorder lives */
	uint32_t ring_count;
	uint64_t ring_stride; /* bytes of the rings file that each ring may grow to */
	uint64_t sample_bytes;
	uint64_t generated_code_salt; /* the key offset of module 0, whose addresses mean something else in each process
	                               */
	uint64_t elapsed_ns;          /* since the recording began */
	/* As the recorder numbers them: this process, the one that it launched, and itself if it adopts orphans. */
	int32_t own_pid, launched_pid, adopter_pid;
	bool follow, use_counter, native_only, unpools;
	bool executable_has_allocator; /* only after an attach, when the shim cannot wait to ask */
	bool sizes_frees;              /* it has blocks that the recorder never saw, whose frees need a size */
	bool ends_with_process;        /* the recorder runs in the background, so an exit waits for the trace */
	char address[ADDRESS_BYTES];   /* for forked children */
	char tunables[512];            /* to set through mallopt: "name=value:name=value" */
};
