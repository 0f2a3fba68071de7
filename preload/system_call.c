#include "preload/system_call.h"

#include <errno.h>
#include <stdarg.h>

#include "preload/arch/kernel_entry.h"
#include "preload/seccomp_filters.h"
#include "preload/shim.h"

_Atomic uint32_t system_calls_pending;

uintptr_t system_call_site(void)
{
	return (uintptr_t)after_kernel;
}

long system_call_unchecked(long number, const uint64_t arguments[CALL_ARGUMENTS])
{
	enum { MAX_ERROR_NUMBER = 4095 };
	long result = enter_kernel(number, arguments);

	if (result >= 0 || result < -MAX_ERROR_NUMBER)
		return result;
	errno = (int)-result;
	return -1;
}

long system_call(long number, ...);

long system_call(long number, ...)
{
	static struct call_marks unread;
	struct call_marks *marks = wiped_on_fork.call_marks;
	size_t index = number % CALL_NUMBERS;
	uint64_t arguments[CALL_ARGUMENTS];
	long result = -1;
	va_list more;

	marks = marks ? marks : &unread;
	va_start(more, number);
	for (size_t i = 0; i < CALL_ARGUMENTS; i++)
		arguments[i] = va_arg(more, uint64_t);
	va_end(more);
	system_calls_pending++;
	if (seccomp_filters_verdict(number, arguments) == CALL_FATAL) {
		errno = EPERM;
	} else {
		marks->running[index]++;
		result = system_call_unchecked(number, arguments);
		marks->running[index]--;
	}
	system_calls_pending--;
	if (result == -1 && (errno == EPERM || errno == ENOSYS))
		marks->refused[index] = true;
	return result;
}
