#include <cpuid.h>

#include "preload/linked/patched_calls.h"

/* The SSE, AVX and AVX-512 registers, in the standard form of XSAVE, and a word for the result. */
#define VECTOR_STATE "0xe6"
#define SAVE_BYTES "2752"
#define RESULT "2688"

_Static_assert(offsetof(struct patched_function, shape) == 24 && SHAPE_FREES == 7, "as the code below has them");

/*
 * A compiler that has seen a function's body may keep values in the registers that it leaves alone. The second entry is
 * for such callers: it restores all but the result.
 */
__asm__(".pushsection .text\n"
        ".globl patched_entry, preserving_entry\n"
        ".hidden patched_entry, preserving_entry\n"
        ".type patched_entry, @function\n"
        ".p2align 4\n"
        "patched_entry: .cfi_startproc\n"
        "	.cfi_personality 0x1b, patched_call_unwinds\n"
        "	endbr64\n"
        "	push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "	mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "	mov %rbp, %r8\n"
        "	and $-16, %rsp\n"
        "	call patched_call\n"
        "	leave; .cfi_def_cfa %rsp, 8\n"
        "	ret\n"
        "	.cfi_endproc\n"
        ".size patched_entry, . - patched_entry\n"

        ".type preserving_entry, @function\n"
        "preserving_entry: .cfi_startproc\n"
        "	.cfi_personality 0x1b, patched_call_unwinds\n"
        "	.cfi_def_cfa_offset 16\n"
        "	endbr64\n"
        "	push (%rsp); .cfi_def_cfa_offset 24\n"
        "	mov %rbp, 8(%rsp); .cfi_offset %rbp, -16\n"
        "	lea 8(%rsp), %rbp; .cfi_def_cfa %rbp, 16\n"
        "	push %rax; push %rdx; push %rcx; push %rsi; push %rdi; push %r8; push %r9; push %r10; push %r11\n"
        "	sub $" SAVE_BYTES ", %rsp; and $-64, %rsp\n"
        "	xor %eax, %eax; .irp at, 512, 520, 528, 536, 544, 552, 560, 568; mov %rax, \\at(%rsp); .endr\n"
        "	mov $" VECTOR_STATE ", %eax; xor %edx, %edx; xsave (%rsp)\n"
        "	mov -24(%rbp), %rdx; mov %rbp, %r8; mov -8(%rbp), %r9\n"
        "	call patched_call\n"
        "	mov %rax, " RESULT "(%rsp)\n"
        "	mov $" VECTOR_STATE ", %eax; xor %edx, %edx; xrstor (%rsp)\n"
        "	mov -8(%rbp), %r9; mov " RESULT "(%rsp), %rax\n"
        "	cmpb $7, 24(%r9); cmove -16(%rbp), %rax\n"
        "	lea -80(%rbp), %rsp\n"
        "	pop %r11; pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; pop %rcx; pop %rdx\n"
        "	leave; .cfi_def_cfa %rsp, 8\n"
        "	ret\n"
        "	.cfi_endproc\n"
        ".size preserving_entry, . - preserving_entry\n"
        ".popsection");

HIDDEN void patched_entry(void);
HIDDEN void preserving_entry(void);

void patched_entries_describe(struct patch_area_record *record)
{
	unsigned unused, features = 0;

	record->entry = (uintptr_t)patched_entry;
	if (__get_cpuid(1, &unused, &unused, &features, &unused) && features & bit_OSXSAVE)
		record->preserving_entry = (uintptr_t)preserving_entry;
}
