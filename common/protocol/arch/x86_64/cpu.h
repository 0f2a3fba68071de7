#pragma once
#include <stdint.h>

#define HAVE_CACHED_UNWINDER 1
#define HAVE_ENTRY_PATCH 1
#define HAVE_STAMP_COUNTER 1
#define STAMP_CLOCK_SOURCE "tsc" /* the kernel uses this as its clock only if all cores agree on it */

/* rdtscp, since rdtsc may run before the load through which this thread learned of another's block. */
static inline uint64_t stamp_counter_read(void)
{
	unsigned core;

	return __builtin_ia32_rdtscp(&core);
}

/* Keeps later loads from running before the counter is read. */
#define stamp_counter_fence() __builtin_ia32_lfence()
