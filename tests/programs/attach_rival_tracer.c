/*
 * Preloaded into xtrack: another tracer takes the thread that xtrack is about to seize, and lets go just after xtrack
 * has been refused REFUSALS times. Without that variable there is no rival, and every try is refused, as by seccomp.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SEIZE = 0x4206 };

typedef long ptrace_function(int request, ...);

static pid_t start_rival(ptrace_function *real, pid_t tid)
{
	pid_t rival = fork();

	if (rival == 0) {
		real(SEIZE, tid, NULL, NULL);
		raise(SIGSTOP);
		_exit(0);
	}
	TEMP_FAILURE_RETRY(waitpid(rival, NULL, WUNTRACED));
	return rival;
}

static pid_t rival;

__attribute__((destructor)) static void end_rival(void)
{
	if (rival > 0 && kill(rival, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(rival, NULL, 0));
	rival = -1;
}

long ptrace(int request, pid_t pid, void *address, void *data)
{
	static int refusals;
	ptrace_function *real = dlsym(RTLD_NEXT, "ptrace");
	const char *wanted = getenv("REFUSALS");

	if (request != SEIZE || rival < 0)
		return real(request, pid, address, data);
	if (wanted && rival == 0)
		rival = start_rival(real, pid);
	if (wanted && real(request, pid, address, data) == 0)
		abort();
	if (wanted && ++refusals == atoi(wanted))
		end_rival();
	errno = EPERM;
	return -1;
}
