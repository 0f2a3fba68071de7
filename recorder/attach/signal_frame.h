/* Builds what the kernel would push for a signal handler, so that rt_sigreturn puts a whole thread back. */
#pragma once
#include <sys/user.h>

#include "recorder/attach/image.h"

struct saved_thread {
	struct user_regs_struct registers;
	uint64_t signal_mask;
	const uint8_t *vector_state; /* as ptrace gives it for NT_X86_XSTATE */
	size_t vector_bytes;
};

/*
 * Writes a frame at the top of `room`. Returns the stack pointer from which a `ret` leads to
 * `signal_return` and so restores the thread, or 0 if the frame does not fit.
 */
uint64_t signal_frame_push(const struct target *target, const struct saved_thread *saved, uint64_t signal_return,
                           struct span room);
