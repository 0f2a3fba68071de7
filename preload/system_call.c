#undef syscall
#include "preload/system_call.h"

#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

#include "preload/confinement.h"
#include "preload/shim.h"

enum { MAX_ERROR_NUMBER = 4095 };

_Atomic uint32_t system_calls_due;

#ifdef __x86_64__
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

__attribute__((visibility("hidden"))) long enter_kernel(long number, const uint64_t *arguments);
__attribute__((visibility("hidden"))) void after_kernel(void);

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
#else
uintptr_t system_call_site(void)
{
	return 0;
}

long system_call_unchecked(long number, const uint64_t arguments[CALL_ARGUMENTS])
{
	return syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}
#endif

long system_call(long number, ...);

long system_call(long number, ...)
{
	static struct call_marks unread;
	struct call_marks *marks = unforked.call_marks;
	size_t index = number % CALL_NUMBERS;
	uint64_t arguments[CALL_ARGUMENTS];
	long result = -1;
	va_list more;

	marks = marks ? marks : &unread;
	va_start(more, number);
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		arguments[i] = va_arg(more, uint64_t);
	va_end(more);
	system_calls_due++;
	if (confinement_verdict(number, arguments) == CALL_PUNISHED) {
		errno = EPERM;
	} else {
		marks->running[index]++;
		result = system_call_unchecked(number, arguments);
		marks->running[index]--;
	}
	system_calls_due--;
	if (result == -1 && (errno == EPERM || errno == ENOSYS))
		marks->refused[index] = true;
	return result;
}
