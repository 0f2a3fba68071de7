/*
 * All of libc's ways to start a program end in one of these functions. A child of vfork or posix_spawn writes to the
 * ring of the thread that waits for it. The new program gets the preloaded shim where that is possible, and is
 * otherwise reported. A successful exec cannot be reported afterwards, so a failed one is taken back.
 */
#include "preload/attached/exec_reports.h"

#include <limits.h>
#include <unistd.h>

#include "preload/exec_environment.h"
#include "preload/linkage.h"
#include "preload/producer.h"
#include "preload/session.h"
#include "preload/system.h"

/* Without a path, the first argument names the program. A bad pointer is left for the kernel to refuse. */
static const char *name_of(const char *path, char *const *arguments)
{
	if (path && system_is_readable((uintptr_t)path) && *path)
		return path;
	return system_is_readable((uintptr_t)arguments) && system_is_readable((uintptr_t)*arguments) ? *arguments : "";
}

/* Returns whether it was reported. */
static bool report_start(const char *path, char *const *arguments, struct caller caller)
{
	KEEP_ERRNO;

	session_start();
	if (!session_check())
		return false;

	uint64_t replaces_sender = syscall(SYS_getpid) == shim.pid;

	if (!replaces_sender && !shim.welcome.follow)
		return false;
	producer_send(caller, RECORD_EXEC, &replaces_sender, sizeof(replaces_sender), name_of(path, arguments));
	return true;
}

#define REPORTED(path, arguments, call)                                                                                \
	({                                                                                                             \
		bool is_reported = report_start(path, arguments, CALLER);                                              \
		__auto_type result = call;                                                                             \
		if (is_reported) {                                                                                     \
			KEEP_ERRNO;                                                                                    \
			producer_send(CALLER, RECORD_EXEC_FAILED, NULL, 0, NULL);                                      \
		}                                                                                                      \
		result;                                                                                                \
	})

/* A bad pointer is left for the kernel to refuse. */
static bool can_follow(const char *path, char *const *environment)
{
	KEEP_ERRNO;

	session_start();
	if (!session_check() || !shim.preload_path[0] ||
	    (path && !system_is_readable((uintptr_t)path & -sizeof(path))) ||
	    (environment && !system_is_readable((uintptr_t)environment)))
		return false;
	return preload_edit_size(&(struct preload_edit){ environment, shim.preload_path, shim.welcome.address }) <=
	       MAX_ROOM_POINTERS;
}

#define FOLLOWED(path, environment)                                                                                    \
	CHILD_ENVIRONMENT(environment, path, syscall(SYS_getpid) == shim.pid ? REPLACES_PROCESS : 0)

HOOK(HOOK_PROCESS, int, execve, const char *path, char *const *arguments, char *const *environment)
{
	if (can_follow(path, environment))
		return next_execve(path, arguments, FOLLOWED(path, environment));
	return REPORTED(path, arguments, next_execve(path, arguments, environment));
}

HOOK(HOOK_PROCESS, int, execveat, int fd, const char *path, char *const *arguments, char *const *environment, int flags)
{
	char resolved[DESCRIPTOR_PATH_BYTES + NAME_MAX];

	if (path && can_follow(path, environment))
		return next_execveat(fd, path, arguments,
		                     FOLLOWED(exec_path_at(fd, path, resolved, sizeof(resolved)), environment), flags);
	return REPORTED(path, arguments, next_execveat(fd, path, arguments, environment, flags));
}

HOOK(HOOK_PROCESS, int, fexecve, int fd, char *const *arguments, char *const *environment)
{
	char resolved[DESCRIPTOR_PATH_BYTES];

	if (can_follow(NULL, environment))
		return next_fexecve(fd, arguments,
		                    FOLLOWED(exec_path_at(fd, "", resolved, sizeof(resolved)), environment));
	return REPORTED(NULL, arguments, next_fexecve(fd, arguments, environment));
}

long exec_reports_call(long number, const uint64_t arguments[CALL_ARGUMENTS])
{
	const uint64_t *from_path = arguments + (number == SYS_execveat);

	return REPORTED((const char *)from_path[0], (char *const *)from_path[1],
	                system_call_unchecked(number, arguments));
}
