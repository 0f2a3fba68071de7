/*
 * Keeps the shim in the environment of the programs that a process starts, and out of those that it would harm.
 * These hooks may run after vfork, so they change nothing and allocate only on the stack.
 */
#include <alloca.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol/handshake.h"
#include "common/protocol/preload_env.h"
#include "preload/exec_environment.h"
#include "preload/linkage.h"
#include "preload/session.h"
#include "preload/system.h"
#include "preload/system_call.h"

enum { MAX_WRAPPED_COMMAND_BYTES = 32768 };
HOOK(HOOK_EXEC, int, execve, const char *path, char *const *arguments, char *const *environment)
{
	char **variables = CHILD_ENVIRONMENT(environment, path, REPLACES_PROCESS);

	return next_execve(path, arguments, variables);
}

HOOK(HOOK_EXEC, int, execvpe, const char *name, char *const *arguments, char *const *environment)
{
	char **variables = CHILD_ENVIRONMENT(environment, name, REPLACES_PROCESS | SEARCHES_PATH);

	return next_execvpe(name, arguments, variables);
}

HOOK(HOOK_EXEC, int, execv, const char *path, char *const *arguments)
{
	return hook_execve(path, arguments, environ);
}

HOOK(HOOK_EXEC, int, execvp, const char *name, char *const *arguments)
{
	return hook_execvpe(name, arguments, environ);
}

HOOK(HOOK_EXEC, int, execveat, int fd, const char *name, char *const *arguments, char *const *environment, int flags)
{
	char path[NAME_MAX + DESCRIPTOR_PATH_BYTES];
	char **variables = CHILD_ENVIRONMENT(environment, name ? exec_path_at(fd, name, path, sizeof(path)) : NULL,
	                                     REPLACES_PROCESS);

	/* glibc has this function only from 2.34, but a program that looks for it finds the hook. */
	return (int)system_call_unchecked(SYS_execveat,
	                                  (const uint64_t[CALL_ARGUMENTS]){ fd, (uintptr_t)name, (uintptr_t)arguments,
	                                                                    (uintptr_t)variables, flags });
}

HOOK(HOOK_EXEC, int, fexecve, int fd, char *const *arguments, char *const *environment)
{
	char path[DESCRIPTOR_PATH_BYTES];
	char **variables = CHILD_ENVIRONMENT(environment, exec_path_at(fd, "", path, sizeof(path)), REPLACES_PROCESS);

	return next_fexecve(fd, arguments, variables);
}

static int exec_list(__typeof__(hook_execve) *exec, const char *name, char *first, va_list rest, bool has_environment)
{
	va_list counter;
	size_t count = 1;

	va_copy(counter, rest);
	for (const char *argument = first; argument; argument = va_arg(counter, char *))
		count++;
	va_end(counter);

	char *arguments[count];

	arguments[0] = first;
	for (size_t i = 1; i < count; i++)
		arguments[i] = va_arg(rest, char *);
	return exec(name, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define LIST_HOOK(name, exec, has_environment)                                                                         \
	HOOK(HOOK_EXEC, int, name, const char *program, const char *first, ...)                                        \
	{                                                                                                              \
		va_list rest;                                                                                          \
		va_start(rest, first);                                                                                 \
		int result = exec_list(exec, program, (char *)first, rest, has_environment);                           \
		va_end(rest);                                                                                          \
		return result;                                                                                         \
	}

LIST_HOOK(execl, hook_execve, false)
LIST_HOOK(execle, hook_execve, true)
LIST_HOOK(execlp, hook_execvpe, false)

/* `child` is for a pid or a pidfd. A program that looks for pidfd_spawn finds the hook, even before glibc 2.39. */
#define SPAWN_HOOK(name, flags)                                                                                        \
	HOOK(HOOK_EXEC, int, name, int *child, const char *program, const posix_spawn_file_actions_t *actions,         \
	     const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment)                    \
	{                                                                                                              \
		session_start();                                                                                       \
		if (!next_##name)                                                                                      \
			return ENOSYS;                                                                                 \
		char **variables = CHILD_ENVIRONMENT(environment, program, flags);                                     \
		return next_##name(child, program, actions, attributes, arguments, variables);                         \
	}

SPAWN_HOOK(posix_spawn, 0)
SPAWN_HOOK(posix_spawnp, SEARCHES_PATH)
SPAWN_HOOK(pidfd_spawn, 0)
SPAWN_HOOK(pidfd_spawnp, SEARCHES_PATH)

/* Appends to text[*length], if there is a text; either way *length grows. */
static void append(char *text, size_t *length, const char *more, bool quoted)
{
	for (; *more; more++) {
		const char *piece = quoted && *more == '\'' ? "'\\''" : (const char[]){ *more, '\0' };

		for (; *piece; piece++, ++*length)
			if (text)
				text[*length] = *piece;
	}
}

static size_t write_wrapped_command(char *text, char *const *variables, const char *command)
{
	static const char *const names[] = { "LD_PRELOAD", "LD_LIBRARY_PATH", RECORDER_VARIABLE };
	char recorder[ADDRESS_BYTES];
	size_t length = 0;

	/* Every user can read a command line. */
	memcpy(recorder, shim.welcome.address, sizeof(recorder));
	memset((char *)handshake_token(recorder), WITHHELD_TOKEN_CHARACTER, TOKEN_LENGTH);
	for (size_t i = 0; i < LENGTH(names); i++) {
		const char *value =
			strcmp(names[i], RECORDER_VARIABLE) == 0 ? recorder : environment_value(variables, names[i]);

		append(text, &length, value ? "export " : "unset ", false);
		append(text, &length, names[i], false);
		append(text, &length, value ? "='" : "", false);
		append(text, &length, value ? value : "", true);
		append(text, &length, value ? "'; " : "; ", false);
	}
	append(text, &length, "exec /bin/sh -c '", false);
	append(text, &length, command, true);
	append(text, &length, "' sh", false);
	if (text)
		text[length] = '\0';
	return length + 1;
}

/* The shell's loader would complain of a shim that it cannot read. The hooks put it back wherever it can be used. */
static void stop_preloading(char *const *variables)
{
	static const char name[] = "LD_PRELOAD=";
	const char *others = environment_value(variables, "LD_PRELOAD") ?: "";

	for (char **entry = environ; entry && *entry; entry++) {
		bool has_shim = strncmp(*entry, name, strlen(name)) == 0 && strstr(*entry, SHIM_FILE_NAME);
		char *replacement = has_shim ? system_allocate(sizeof(name) + strlen(others)) : NULL;

		if (!replacement)
			continue;
		stpcpy(stpcpy(replacement, name), others);
		/* release: another thread may be reading the environment. */
		__atomic_store_n(entry, replacement, __ATOMIC_RELEASE);
	}
}

/* Returns the size of the wrapped command, or SIZE_MAX if the command is to run as it is. */
static size_t plan_shell_command(char *const *variables, const char *command)
{
	if (variables == environ)
		return SIZE_MAX;
	if (environment_value(variables, RECORDER_VARIABLE))
		return command ? write_wrapped_command(NULL, variables, command) : SIZE_MAX;
	stop_preloading(variables);
	return SIZE_MAX;
}

/* system() and popen() take no environment, so if it lacks the shim, a first shell puts it back for a second. */
#define SHELL_COMMAND(command)                                                                                         \
	({                                                                                                             \
		char **variables = CHILD_ENVIRONMENT(environ, "/bin/sh", 0);                                           \
		size_t size = plan_shell_command(variables, command);                                                  \
		char *wrapped = size <= MAX_WRAPPED_COMMAND_BYTES ? alloca(size) : NULL;                               \
		wrapped ? (write_wrapped_command(wrapped, variables, command), wrapped) : (command);                   \
	})

HOOK(HOOK_EXEC, int, system, const char *command)
{
	const char *text = SHELL_COMMAND(command);

	return next_system(text);
}

HOOK(HOOK_EXEC, FILE *, popen, const char *command, const char *mode)
{
	const char *text = SHELL_COMMAND(command);

	return next_popen(text, mode);
}
