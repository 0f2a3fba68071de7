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

enum { CPU_BRANCH_BYTES = 5 };

/* Where these bytes at `address` lead if they are a direct call or jump, or else 0. */
static inline uint64_t cpu_branch_target(const uint8_t *code, uint64_t address)
{
	int32_t distance;

	if ((code[0] & 0xfe) != 0xe8)
		return 0;
	__builtin_memcpy(&distance, code + 1, sizeof(distance));
	return address + CPU_BRANCH_BYTES + distance;
}
