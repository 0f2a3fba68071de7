/* Stamps order the records of one process's threads. */
#pragma once
#include "common/protocol/ring.h"

#if HAVE_TSC
/* Plain rdtsc would not do: it may run before the load through which this thread learned of another's block. */
static inline uint64_t read_tsc(void)
{
	unsigned cpu;

	return __builtin_ia32_rdtscp(&cpu);
}

/* No later load runs before this. */
static inline void finish_tsc_read(void)
{
	__builtin_ia32_lfence();
}
#else
static inline uint64_t read_tsc(void)
{
	return 0;
}

static inline void finish_tsc_read(void)
{
}
#endif

static inline uint64_t stamp_take(struct process_header *header, bool use_tsc)
{
	/* acq_rel: pairs with stamp_horizon(), which then sees every record published before an earlier stamp. */
	return HAVE_TSC && use_tsc ? read_tsc()
	                           : atomic_fetch_add_explicit(&header->next_stamp, 1, memory_order_acq_rel);
}

/* Whatever a record with a lower stamp depends on is published by now. */
static inline uint64_t stamp_horizon(struct process_header *header, bool use_tsc)
{
	if (!HAVE_TSC || !use_tsc)
		return atomic_load_explicit(&header->next_stamp, memory_order_acquire);

	uint64_t now = read_tsc();

	finish_tsc_read();
	return now;
}
