/* The names are explained in x86_64/cpu.h. */
#pragma once
#include "common/protocol/base.h"

enum { LARGEST_PAGE_BYTES = 65536, HAS_RETURN_ADDRESS_ABOVE_FRAME = 1 };
enum { PUSHES_RETURN_ADDRESS = 0, SIGNS_RETURN_ADDRESSES = 1, RETURN_ADDRESS_ALIGNMENT = 4 };
enum { GO_REPLACES_FRAME_POINTER = 1 };
enum { LIBUNWIND_MARKS_INTERRUPTED_FRAME = 0, LIBUNWIND_INLINES_GETCONTEXT = 1, LIBUNWIND_ENDS_AT_NULL_FP = 1 };

enum { DWARF_FRAME_POINTER = 29, DWARF_RETURN_ADDRESS, DWARF_STACK_POINTER, DWARF_PROGRAM_COUNTER, DWARF_REGISTERS };

#define VDSO_CLOCK_GETTIME "__kernel_clock_gettime"

#define SEVENTH_PARAMETER , uintptr_t seventh
#define SEVENTH_ARGUMENT , seventh

/* gcc puts a function's locals above its saved frame pointer, so that does not tell where the caller's frame starts. */
struct caller {
	uintptr_t return_address;
	const uintptr_t *frame;
	uintptr_t sp;
};

#ifdef __clang__
#define SP_ON_ENTRY() __builtin_sponentry()
#else
#define SP_ON_ENTRY() __builtin_dwarf_cfa()
#endif
#define CALLER                                                                                                         \
	((struct caller){ (uintptr_t)__builtin_return_address(0), __builtin_frame_address(0),                          \
	                  (uintptr_t)SP_ON_ENTRY() })

ALWAYS_INLINE uintptr_t caller_sp(struct caller caller)
{
	return caller.sp;
}

ALWAYS_INLINE struct caller caller_of_frame(const uintptr_t *frame)
{
	return (struct caller){ frame[1], frame, (uintptr_t)(frame + 2) };
}

/* xpaclri, which a CPU without pointer authentication ignores. */
ALWAYS_INLINE uint64_t cpu_strip_signature(uint64_t address)
{
	register uint64_t link __asm__("x30") = address;

	__asm__("hint #7" : "+r"(link));
	return link;
}

ALWAYS_INLINE uintptr_t cpu_untagged(uintptr_t address)
{
	return address << 8 >> 8;
}

const void *cpu_load_memory_tag(const void *pointer);

/* With glibc.mem.tagging, a chunk's header has another tag than its block. */
ALWAYS_INLINE const void *cpu_with_memory_tag(const void *pointer)
{
	return unlikely((uintptr_t)pointer >> 56) ? cpu_load_memory_tag(pointer) : pointer;
}

bool cpu_read_other_register(uint64_t number, uint64_t *value);
bool cpu_is_in_stub(uintptr_t code, uintptr_t start, uintptr_t end);

/* The vDSO's `mov x8, #139; svc #0`. Its frame has a siginfo_t, then a ucontext_t with the registers in DWARF order. */
enum { SIGNAL_RETURN_BYTES = 8, SIGNAL_FRAME_REGISTERS_AT = 128 + 184 };
#define SIGNAL_RETURN_CODE "\x68\x11\x80\xd2\x01\x00\x00\xd4"

ALWAYS_INLINE uintptr_t cpu_thread_pointer(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

#define cpu_prefetch_for_writing(address) __builtin_prefetch(address, 1)

ALWAYS_INLINE uint64_t cpu_read_registers(uint64_t values[DWARF_REGISTERS])
{
	uint64_t ip;

	__asm__ volatile("stp x19, x20, [%1, #19*8]; stp x21, x22, [%1, #21*8]; stp x23, x24, [%1, #23*8];"
	                 "stp x25, x26, [%1, #25*8]; stp x27, x28, [%1, #27*8]; stp x29, x30, [%1, #29*8];"
	                 "mov %0, sp; str %0, [%1, #31*8]; adr %0, ."
	                 : "=&r"(ip)
	                 : "r"(values)
	                 : "memory");
	return ip;
}

static inline uintptr_t cpu_direct_call_target(uintptr_t return_address, uintptr_t code_start)
{
	uintptr_t call = return_address - CPU_BRANCH_BYTES;

	return call >= code_start ? cpu_branch_target((const uint8_t *)call, call) : 0;
}

static inline uint32_t cpu_stack_step(const uint8_t *at, const uint8_t *end)
{
	uint32_t instruction = (uintptr_t)at % 4 == 0 && at + 4 <= end ? *(const uint32_t *)at : 0;

	/* sub sp, sp, #bytes, which may be shifted by 12 bits */
	return (instruction & 0xff8003ff) == 0xd10003ff ? (instruction >> 10 & 0xfff) << 12 * (instruction >> 22 & 1)
	                                                : 0;
}
