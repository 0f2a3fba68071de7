#undef syscall
#include <unistd.h>

#include "preload/system_call.h"

uintptr_t system_call_site(void)
{
	return 0;
}

long system_call_unchecked(long number, const uint64_t arguments[CALL_ARGUMENTS])
{
	return syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
}
