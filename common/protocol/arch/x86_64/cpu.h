#pragma once
#include <stdint.h>

#define CPU_AUDIT_ARCH 0xc000003e             /* how a seccomp filter knows this CPU's system calls */
#define ENTRY_PATCH_REACH (UINT64_C(1) << 30) /* all that a patch jumps to must lie this near to it */

/* glibc's struct pthread, the thread's descriptor, lies near the top of the stack that glibc gives a thread. */
enum {
	TLS_FOLLOWS_DESCRIPTOR = 0,           /* here TLS ends at the thread pointer, where the descriptor starts */
	MAX_BYTES_ABOVE_DESCRIPTOR = 8 << 10, /* from its start to the top of that stack */
	THREAD_DESCRIPTOR_WORDS = 256,        /* it has at least so many, and the bounds of its stack are among them */
	SPECIFIC_TABLE_AT = 0x510,            /* where in it the table of blocks of thread-specific values starts */
};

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
