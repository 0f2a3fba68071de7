/* After an attach, the programs that a process starts are not traced. The recorder is told of each, so it can warn. */
#pragma once
#include <sys/syscall.h>

#include "preload/system_call.h"

#ifdef XTRACK_ATTACHED
static inline bool exec_reports_cover(long number)
{
	return number == SYS_execve || number == SYS_execveat;
}

/* Makes one of those system calls, and reports it. */
long exec_reports_call(long number, const uint64_t arguments[CALL_ARGUMENTS]);
#else
#define exec_reports_cover(number) false
#define exec_reports_call(number, arguments) -1
#endif
