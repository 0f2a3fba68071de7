#include <errno.h>

#include "preload/system_call.h"

enum { MAX_ERROR_NUMBER = 4095 };

/* libc's syscall() is hooked, and this is needed before any hook knows its next function. */
__asm__(".pushsection .text\n"
        ".globl enter_kernel, after_kernel\n"
        ".hidden enter_kernel, after_kernel\n"
        ".type enter_kernel, @function\n"
        "enter_kernel: .cfi_startproc\n"
        "	movq %rdi, %rax; movq %rsi, %r11\n"
        "	movq (%r11), %rdi; movq 8(%r11), %rsi; movq 16(%r11), %rdx\n"
        "	movq 24(%r11), %r10; movq 32(%r11), %r8; movq 40(%r11), %r9\n"
        "	syscall\n"
        "after_kernel: ret\n"
        "	.cfi_endproc\n"
        ".size enter_kernel, . - enter_kernel\n"
        ".popsection");

HIDDEN long enter_kernel(long number, const uint64_t *arguments);
HIDDEN void after_kernel(void);

uintptr_t system_call_site(void)
{
	return (uintptr_t)after_kernel;
}

long system_call_unchecked(long number, const uint64_t arguments[CALL_ARGUMENTS])
{
	long result = enter_kernel(number, arguments);

	if (result >= 0 || result < -MAX_ERROR_NUMBER)
		return result;
	errno = (int)-result;
	return -1;
}
