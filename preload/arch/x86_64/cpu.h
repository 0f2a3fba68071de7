#pragma once
#include "common/protocol/base.h"

enum {
	LARGEST_PAGE_BYTES = 4096,
	HAS_RETURN_ADDRESS_ABOVE_FRAME = 1, /* its low bits, in the word above the saved frame pointer */
	PUSHES_RETURN_ADDRESS = 1,          /* so that it is always the top word of a frame */
	SIGNS_RETURN_ADDRESSES = 0,
	RETURN_ADDRESS_ALIGNMENT = 1,
	GO_REPLACES_FRAME_POINTER = 0,         /* when it switches stacks to call C */
	LIBUNWIND_MARKS_INTERRUPTED_FRAME = 1, /* unw_is_signal_frame() is true of that, not of the kernel's frame */
	LIBUNWIND_INLINES_GETCONTEXT = 0,
	LIBUNWIND_ENDS_AT_NULL_FP = 0, /* before a frame whose frame pointer is 0, although there are rules for it */
};

enum { DWARF_FRAME_POINTER = 6, DWARF_STACK_POINTER = 7, DWARF_PROGRAM_COUNTER = 16, DWARF_REGISTERS };
enum { DWARF_RETURN_ADDRESS = DWARF_PROGRAM_COUNTER };

#define VDSO_CLOCK_GETTIME "__vdso_clock_gettime"

/* What else a function must name in order to pass on seven arguments by a jump. Here the seventh is on the stack. */
#define SEVENTH_PARAMETER
#define SEVENTH_ARGUMENT

/* Where a hook was called from. */
struct caller {
	uintptr_t return_address;
	const uintptr_t *frame; /* the hook's own, where the caller's frame pointer is saved */
};

#define CALLER ((struct caller){ (uintptr_t)__builtin_return_address(0), __builtin_frame_address(0) })

ALWAYS_INLINE uintptr_t caller_sp(struct caller caller)
{
	return (uintptr_t)(caller.frame + 2);
}

/* For a frame that ends with the saved frame pointer and the return address. */
ALWAYS_INLINE struct caller caller_of_frame(const uintptr_t *frame)
{
	return (struct caller){ frame[1], frame };
}

/* The address in a saved return address; an address without its tag; a pointer with the tag that its memory has. */
#define cpu_strip_signature(address) (address)
#define cpu_untagged(address) (address)
#define cpu_with_memory_tag(pointer) (pointer)

/* A register beyond DWARF_REGISTERS that unwind rules may use. False if there is no such. */
#define cpu_read_other_register(number, value) ((void)(number), (void)(value), false)

/*
 * Whether code without unwind tables is a linker's stub, which leaves the return address in its register. Reads nothing
 * outside `start` to `end`.
 */
#define cpu_is_in_stub(code, start, end) ((void)(code), (void)(start), (void)(end), false)

/* The code to which signal handlers return, if it lacks unwind tables; and where its frame has the registers. */
enum { SIGNAL_RETURN_BYTES = 0, SIGNAL_FRAME_REGISTERS_AT = 0 };
#define SIGNAL_RETURN_CODE ""

ALWAYS_INLINE uintptr_t cpu_thread_pointer(void)
{
	uintptr_t pointer;

	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

/* Compilers leave this instruction out unless told that the CPU has it. One that has not ignores it. */
ALWAYS_INLINE void cpu_prefetch_for_writing(const void *address)
{
	__asm__("prefetchw (%0)" : : "r"(address));
}

/* Stores the stack pointer and the callee-saved registers by their DWARF numbers. Returns the present address. */
ALWAYS_INLINE uint64_t cpu_read_registers(uint64_t values[DWARF_REGISTERS])
{
	uint64_t ip;

	__asm__ volatile("movq %%rbx, 3*8(%1); movq %%rbp, 6*8(%1); movq %%rsp, 7*8(%1);"
	                 "movq %%r12, 12*8(%1); movq %%r13, 13*8(%1); movq %%r14, 14*8(%1); movq %%r15, 15*8(%1);"
	                 "leaq 0(%%rip), %0"
	                 : "=a"(ip)
	                 : "D"(values)
	                 : "memory");
	return ip;
}

/* The function that the instruction before `return_address` calls directly, or 0. Reads nothing below `code_start`. */
static inline uintptr_t cpu_direct_call_target(uintptr_t return_address, uintptr_t code_start)
{
	enum { CALL = 0xe8 };
	const struct __attribute__((packed)) {
		uint8_t opcode;
		int32_t distance;
	} *call = (const void *)(return_address - sizeof(*call));

	return (uintptr_t)call >= code_start && call->opcode == CALL ? return_address + call->distance : 0;
}

/* The bytes by which the code at `at` lowers the stack pointer, or 0. Reads nothing from `end` on. */
static inline uint32_t cpu_stack_step(const uint8_t *at, const uint8_t *end)
{
	const struct __attribute__((packed)) {
		uint8_t opcode[3];
		uint32_t bytes;
	} *step = (const void *)at;

	/* sub $bytes, %rsp */
	return at + sizeof(*step) <= end && __builtin_memcmp(step->opcode, "\x48\x81\xec", 3) == 0 ? step->bytes : 0;
}
