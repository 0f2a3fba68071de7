#undef syscall
#include "preload/arch/kernel_entry.h"

#include <errno.h>
#include <unistd.h>

/* On these CPUs libc's syscall() is not hooked, and filters are not followed. */
long enter_kernel(long number, const uint64_t *arguments)
{
	long result =
		syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);

	return result == -1 ? -errno : result;
}

void after_kernel(void)
{
}
