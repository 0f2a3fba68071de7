/* Stops all threads of a process under ptrace for a while, so that their system calls go on as if nothing had been. */
#pragma once
#include "common/base/error.h"
#include "recorder/leaks/still_thread.h"

/* The threads whose timeouts the last pause started again. Zeroed, it is empty. */
typedef VEC(struct restarted_wait {
	pid_t tid;
	uint64_t switches;
}) restarted_waits;

struct pause {
	pid_t pid;
	restarted_waits *waits;
	bool may_postpone; /* rather than start one wait's timeout again a second time */

	/* Runs in a thread of its own while they stand still. Sets `should_retry` if a later moment may do. */
	bool (*work)(struct pause *pause, still_threads *threads, struct xt_error *err);
	void *context;
	bool should_retry;
};

/* On failure `err` is a clause, such as "a debugger is attached to it". */
#ifndef XTRACK_PORTABLE
bool pause_process(struct pause *pause, struct xt_error *err);
#else
static inline bool pause_process(struct pause *pause UNUSED, struct xt_error *err)
{
	return failure(err, "stopping a running thread needs x86-64 or AArch64");
}
#endif
