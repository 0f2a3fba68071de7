/* Preloaded into xtrack: sends it, or else STEP_PID, the signal STEP_SIGNAL just before its ptrace call number STEP. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { POKE_TEXT = 4 };

static int setting(const char *name)
{
	const char *text = getenv(name);

	return text ? atoi(text) : 0;
}

long ptrace(int request, pid_t pid, void *address, void *data)
{
	static int calls;
	long (*real)(int, ...) = dlsym(RTLD_NEXT, "ptrace");

	/* Where the kernel leaves no other way to write code, there are thousands of these. */
	if (request != POKE_TEXT && ++calls == setting("STEP"))
		kill(setting("STEP_PID") ? setting("STEP_PID") : getpid(), setting("STEP_SIGNAL"));
	return real(request, pid, address, data);
}
