#include "preload/own_recorder.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/guest/preload_env.h"
#include "preload/linkage.h"
#include "preload/system.h"

#define RECORDER_FROM_SHIM "../../bin/xtrack"

/* A fork that runs no handlers. With no exit signal, wait() does not see the child and no SIGCHLD comes. */
static pid_t fork_quietly(int exit_signal)
{
	return (pid_t)syscall(SYS_clone, exit_signal, NULL, NULL, NULL, NULL);
}

/* The shim may have been found through a symbolic link, in /usr/lib for instance. */
static bool find_recorder(char path[PATH_MAX])
{
	long length = syscall(SYS_readlinkat, AT_FDCWD, linkage.own_path, path, PATH_MAX - 1);
	const char *shim_path = length > 0 && path[0] == '/' ? (path[length] = '\0', path) : linkage.own_path;
	const char *slash = strrchr(shim_path, '/');
	size_t folder_length = slash ? (size_t)(slash + 1 - shim_path) : 0;

	if (folder_length + sizeof(RECORDER_FROM_SHIM) > PATH_MAX)
		return false;
	memmove(path, shim_path, folder_length);
	strcpy(path + folder_length, RECORDER_FROM_SHIM);
	return syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

_Noreturn static void become_recorder(const char *path, int socket, char *const *environment)
{
	char *arguments[] = { "xtrack", SERVE_OPTION, NULL };
	struct preload_edit edit = { environment, linkage.own_path, NULL };
	char **room = system_allocate(preload_edit_size(&edit) * sizeof(*room));

	if (socket != SERVE_SOCKET_FD)
		syscall(SYS_dup3, socket, SERVE_SOCKET_FD, 0);
	syscall(SYS_fcntl, SERVE_SOCKET_FD, F_SETFD, 0);
	syscall(SYS_close_range, SERVE_SOCKET_FD + 1, ~0u, 0);
	if (room)
		syscall(SYS_execve, path, arguments, preload_edit_apply(&edit, room));
	for (;;)
		syscall(SYS_exit_group, 1);
}

/* An orphan would go back to a program that is init or a subreaper, so then this process stays as its parent. */
_Noreturn static void be_go_between(const char *path, int socket, char *const *environment, bool must_stay)
{
	syscall(SYS_setsid);
	if (fork_quietly(SIGCHLD) == 0)
		become_recorder(path, socket, environment);
	if (must_stay) {
		syscall(SYS_prctl, PR_SET_NAME, "xtrack", 0, 0, 0);
		syscall(SYS_close_range, 0, ~0u, 0);
		syscall(SYS_wait4, -1, NULL, 0, NULL);
	}
	for (;;)
		syscall(SYS_exit_group, 0);
}

int own_recorder_start(char *const *environment)
{
	static char path[PATH_MAX];
	const char *output = environment_value(environment, OUTPUT_VARIABLE);
	int sockets[2], is_subreaper = 0;

	if (!output || !*output)
		return -1;
	if (!find_recorder(path)) {
		system_say("not recording: the recorder is not at ", path, NULL);
		return -1;
	}
	if (syscall(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
		return -1;
	syscall(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper, 0, 0, 0);

	bool must_stay = is_subreaper || syscall(SYS_getpid) == 1;
	pid_t go_between = fork_quietly(0);

	if (go_between == 0)
		be_go_between(path, sockets[1], environment, must_stay);
	if (go_between < 0)
		system_say("not recording: the recorder cannot be started", NULL);
	else if (!must_stay)
		syscall(SYS_wait4, go_between, NULL, __WCLONE, NULL);
	syscall(SYS_close, sockets[1]);
	return sockets[0];
}
