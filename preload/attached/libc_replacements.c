/* In place of the parts of libc that are unsafe on a thread that was stopped anywhere. The shim alone sees these. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/attached/installation.h"
#include "preload/linkage.h"
#include "preload/session.h"
#include "preload/system.h"

enum { MAX_VARIABLES = 64 };

static char *variables[MAX_VARIABLES + 1];

/* The program's list may be in the middle of a setenv. */
char **environ = variables;

void libc_replacements_prepare(void)
{
	char *variable = attach_setup.environment;

	for (size_t i = 0; i < MAX_VARIABLES && *variable; i++, variable += strlen(variable) + 1)
		variables[i] = variable;
}

/* exit ends in _exit, whose hook does the same as the shim's handler. */
int on_exit(void (*handler)(int, void *) UNUSED, void *argument UNUSED)
{
	return 0;
}

static void (*before_fork)(void), (*in_parent)(void), (*in_child)(void);

int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
{
	before_fork = prepare;
	in_parent = parent;
	in_child = child;
	return 0;
}

HOOK(HOOK_PROCESS, pid_t, fork, void)
{
	session_start();
	if (!before_fork)
		return next_fork();
	before_fork();

	pid_t child = next_fork();
	KEEP_ERRNO;

	(child == 0 ? in_child : in_parent)();
	return child;
}
