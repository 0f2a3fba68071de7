/* The names are explained in x86_64/cpu.h. */
#pragma once
#include <stdint.h>

#define CPU_AUDIT_ARCH 0xc00000b7
#define ENTRY_PATCH_REACH (UINT64_C(112) << 20) /* a branch reaches 128 MiB, and the trampolines take some */

/* The descriptor ends at the thread pointer. */
enum { TLS_FOLLOWS_DESCRIPTOR = 1, MAX_BYTES_ABOVE_DESCRIPTOR = 256 << 20 };
enum { THREAD_DESCRIPTOR_WORDS = 192, SPECIFIC_TABLE_AT = 0x310 };

#define STAMP_CLOCK_SOURCE "arch_sys_counter"

/*
 * The barrier keeps the read behind the load through which this thread learned of another's block. The counter may
 * stand still for 40 ns, in which time a block can pass between threads. So this waits until it has moved on.
 */
static inline uint64_t stamp_counter_read(void)
{
	uint64_t stamp, later;

	__asm__ volatile("isb; mrs %0, cntvct_el0\n"
	                 "1: mrs %1, cntvct_el0; cmp %0, %1; b.eq 1b"
	                 : "=&r"(stamp), "=&r"(later)
	                 :
	                 : "cc", "memory");
	return stamp;
}

#define stamp_counter_fence() __asm__ volatile("isb" : : : "memory")

enum { CPU_BRANCH_BYTES = 4 };

static inline uint64_t cpu_branch_target(const uint8_t *code, uint64_t address)
{
	uint32_t instruction;

	__builtin_memcpy(&instruction, code, sizeof(instruction));
	/* b and bl, with 26 bits for the distance in instructions */
	return address % 4 == 0 && (instruction & 0x7c000000) == 0x14000000
	               ? address + ((int32_t)(instruction << 6) >> 4)
	               : 0;
}
