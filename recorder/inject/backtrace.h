/* Walks the stack of a stopped thread, with the unwind tables in the target's own memory. */
#pragma once
#include <sys/user.h>

#include "recorder/inject/atlas.h"

struct backtrace_frame {
	uint64_t code;  /* an address within the instruction that is running, or within the call */
	uint64_t stack; /* the stack pointer at that instruction */
};

struct backtrace {
	VEC(struct backtrace_frame) frames; /* innermost first; at least one */
	bool is_complete;                   /* it reaches the start of the thread */
	bool in_signal_handler;             /* the walk ends at the handler */
};

/* Replaces what a zeroed or earlier backtrace holds. */
void backtrace_take(struct backtrace *trace, const struct atlas *atlas, const struct user_regs_struct *registers);
