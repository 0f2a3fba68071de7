/* Stops a thread that is seized with PTRACE_O_TRACESYSGOOD, and lets it go so that its system call is not disturbed. */
#pragma once
#include <signal.h>

#include "recorder/attach/arch/cpu.h"

/* The kernel's own results for an interrupted call. A program never sees these. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

/* The mask of the two that glibc keeps for itself, and that no program can block or catch. */
#define SIGNALS_OF_GLIBC (UINT64_C(3) << (__SIGRTMIN - 1))

struct interruption {
	const struct target *target;
	pid_t tid;
	struct user_regs_struct registers; /* where it was stopped */
	int pending_signal;                /* goes with it when it is released */
	bool must_repeat_call;             /* set this if it cannot use restart_syscall */
	bool has_run_other_code;           /* set this if it has, and has been given `registers` again */

	/* For a kernel that has forgotten the call by the time of the stop. */
	long blocking_call;
	uint64_t arguments[6];
	bool is_rewound;
};

/* Asks it to stop. */
void interruption_begin(struct interruption *interruption, const struct target *target, pid_t tid);

/*
 * Reads its registers once it has stopped; false if it is gone. epoll_wait and the like fail with EINTR at any stop.
 * This has them restart, unless a handler really runs.
 */
bool interruption_examine(struct interruption *interruption);

/* rt_sigreturn restarts no call, so a signal frame must point at the call's instruction again. */
struct user_regs_struct interruption_registers_for_frame(const struct interruption *interruption);

/* Call this last before detaching. It may resume and stop the thread a few times. */
void interruption_prepare_detach(struct interruption *interruption);
