/* Puts the shim into a running process through ptrace, and lets go again. */
#pragma once
#include <sys/types.h>

#include "common/base/error.h"

struct injection {
	pid_t pid;
	const char *shim_path; /* of the preloaded one; the one for attaching lies beside it */
	/* Called once at most, while a thread of the target is stopped: sends the welcome on `socket`. Must not block.
	 * It runs on another thread than inject_shim(), which waits meanwhile, and the socket is closed afterwards. */
	bool (*welcome)(void *context, int socket, struct xt_error *err);
	void *context;
	uint64_t paused_ns; /* out: the longest time for which a thread of the target was held */
};

/*
 * Maps the shim unless it is there, then has one thread run it (see common/protocol/attach_arguments.h).
 * On failure the target runs on unharmed, and the message gives the cause and the way out.
 */
#ifndef XTRACK_PORTABLE
bool inject_shim(struct injection *injection, struct xt_error *err);
#else
static inline bool inject_shim(struct injection *injection, struct xt_error *err)
{
	return failure(
		err,
		"cannot attach to process %d: --pid needs x86-64 or AArch64; start the program under xtrack instead",
		injection->pid);
}
#endif
