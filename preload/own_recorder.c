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

#include "common/protocol/older_systems.h"
#include "common/protocol/preload_env.h"
#include "preload/linkage.h"
#include "preload/system.h"

#define RECORDER_FROM_SHIM "../../bin/xtrack"

enum { MAX_LINKS = 40 };

/* A fork that runs no handlers. With no exit signal, wait() does not see the child and no SIGCHLD comes. */
static pid_t fork_quietly(int exit_signal)
{
	return (pid_t)syscall(SYS_clone, exit_signal, NULL, NULL, NULL, NULL);
}

/* Puts `name` in place of the path's last part, or of all of it if `name` is absolute. */
static bool move_to(char path[PATH_MAX], const char *name)
{
	const char *slash = name[0] == '/' ? NULL : strrchr(path, '/');
	size_t kept = slash ? (size_t)(slash + 1 - path) : 0, size = strlen(name) + 1;

	return kept + size <= PATH_MAX && memcpy(path + kept, name, size);
}

/* The shim may have been found through symbolic links, in /usr/lib for instance. */
static bool find_recorder(char path[PATH_MAX])
{
	static char target[PATH_MAX];
	bool fits = move_to(path, linkage.own_path);

	for (int links = 0; fits && links < MAX_LINKS; links++) {
		long length = syscall(SYS_readlinkat, AT_FDCWD, path, target, sizeof(target) - 1);

		if (length <= 0)
			break;
		target[length] = '\0';
		fits = move_to(path, target);
	}
	return fits && move_to(path, RECORDER_FROM_SHIM) && syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

/* A descendant that starts after the recording has ended must not begin another in the same file. */
static void use_up_output(char **environment)
{
	static char emptied[] = OUTPUT_VARIABLE "=";

	for (; *environment; environment++)
		if (strncmp(*environment, emptied, strlen(emptied)) == 0)
			*environment = emptied;
}

_Noreturn static void become_recorder(const char *path, int socket, char *const *environment)
{
	char *arguments[] = { "xtrack", SERVE_OPTION, NULL };
	struct preload_edit edit = { environment, linkage.own_path, NULL };
	char **room = system_allocate(preload_edit_size(&edit) * sizeof(*room));

	if (socket != SERVE_SOCKET_FD)
		syscall(SYS_dup3, socket, SERVE_SOCKET_FD, 0);
	syscall(SYS_fcntl, SERVE_SOCKET_FD, F_SETFD, 0);
	close_descriptors_from(SERVE_SOCKET_FD + 1);
	if (room)
		syscall(SYS_execve, path, arguments, preload_edit_apply(&edit, room));
	for (;;)
		syscall(SYS_exit_group, 1);
}

/* An orphan would go back to a program that is init or a subreaper, so then this process stays as its parent. */
_Noreturn static void run_intermediate(const char *path, int socket, char *const *environment, bool must_stay)
{
	syscall(SYS_setsid);
	if (fork_quietly(SIGCHLD) == 0)
		become_recorder(path, socket, environment);
	if (must_stay) {
		syscall(SYS_prctl, PR_SET_NAME, "xtrack", 0, 0, 0);
		close_descriptors_from(0);
		syscall(SYS_wait4, -1, NULL, 0, NULL);
	}
	for (;;)
		syscall(SYS_exit_group, 0);
}

int own_recorder_start(char **environment)
{
	static char path[PATH_MAX];
	const char *output = environment_value(environment, OUTPUT_VARIABLE);
	int sockets[2], is_subreaper = 0;

	if (!output || !*output)
		return -1;
	if (!find_recorder(path)) {
		system_log("not recording: the recorder is not at ", path, NULL);
		return -1;
	}
	if (syscall(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
		return -1;
	syscall(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper, 0, 0, 0);

	bool must_stay = is_subreaper || syscall(SYS_getpid) == 1;
	pid_t intermediate = fork_quietly(0);

	if (intermediate == 0)
		run_intermediate(path, sockets[1], environment, must_stay);
	if (intermediate < 0)
		system_log("not recording: the recorder cannot be started", NULL);
	else if (!must_stay)
		syscall(SYS_wait4, intermediate, NULL, __WCLONE, NULL);
	use_up_output(environment);
	syscall(SYS_close, sockets[1]);
	return sockets[0];
}
