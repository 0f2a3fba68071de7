#include "recorder/tally/thread_count.h"

enum { WINDOW_NS = 30000000, MOST_UNASKED = 32, GROW_AT_PERCENT = 70, SHRINK_AT_PERCENT = 20 };

struct thread_count thread_count_make(unsigned fixed, unsigned cpus)
{
	/* The program needs more time to make an event than the recorder to take it, so half the CPUs are enough. */
	unsigned most = MIN(MAX(cpus / 2, 1), MOST_UNASKED);

	return (struct thread_count){ .now = fixed ?: 1, .least = fixed ?: 1, .most = fixed ?: most };
}

void thread_count_update(struct thread_count *count, uint64_t start_ns, uint64_t end_ns)
{
	count->window_start_ns = count->window_start_ns ?: start_ns;
	count->busy_ns += end_ns - start_ns;
	if (end_ns - count->window_start_ns < WINDOW_NS)
		return;

	uint64_t percent = 100 * count->busy_ns / (end_ns - count->window_start_ns);

	if (percent >= GROW_AT_PERCENT)
		count->now = MIN(2 * count->now, count->most);
	else if (percent < SHRINK_AT_PERCENT)
		count->now = MAX(count->now / 2, count->least);
	count->window_start_ns = end_ns;
	count->busy_ns = 0;
}
