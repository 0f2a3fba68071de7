/* What a ptrace stop costs a thread, judged from the system call in which it is blocked. */
#pragma once

struct target;
struct target_thread;

/* From the best choice to the worst. */
enum disturbance {
	DISTURBS_NOTHING,  /* its wait goes on, and ends when it would have */
	DISTURBS_WORK,     /* it is running */
	DISTURBS_TIMEOUT,  /* its wait goes on, but the timeout starts again */
	DISTURBS_UNKNOWN,  /* it reads, perhaps with a minimum count that we may not ask for */
	DISTURBS_TRANSFER, /* its call may return a short count */
};

enum disturbance disturbance_of(const struct target *target, const struct target_thread *thread);
