#include "symbols/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/install_paths.h"
#include "common/base/safe_open.h"
#include "common/base/signal_name.h"
#include "common/base/thread.h"
#include "common/protocol/affix.h"
#include "symbols/wire.h"

enum {
	/* Room for about a dozen packets: descriptors in flight count against the user's RLIMIT_NOFILE. */
	FILE_SOCKET_BYTES = 5 << 10,
	FILE_WAIT_MS = 2000,
};

enum { OURS, THEIRS };

struct helper {
	int files[2], messages[2];
	bool congested; /* the last file was not taken in time, so do not wait for the next */

	char *arguments[ARGUMENT_COUNT + 1];
	VEC(char *) environment;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	pthread_t parent_thread;
	sem_t stop;
	int spawn_error, wait_status; /* the parent thread's results; read them after joining it */
};

/* The helper's parent. It does not allocate, since an arena of its own would take 64 MB of address space. */
static void *spawn_and_reap(void *argument)
{
	struct helper *helper = argument;
	pid_t pid;

	helper->spawn_error = posix_spawn(&pid, helper->arguments[0], &helper->actions, &helper->attributes,
	                                  helper->arguments, helper->environment.items);
	close_if_open(&helper->files[THEIRS]);
	close_if_open(&helper->messages[THEIRS]);
	if (helper->spawn_error != 0)
		return NULL;
	while (sem_wait(&helper->stop) != 0)
		continue;
	/* Only a child that is still ours may be killed: with SIGCHLD ignored, its pid could be another's by now. */
	if (waitpid(pid, &helper->wait_status, WNOHANG) == 0) {
		kill(pid, SIGKILL);
		waitpid(pid, &helper->wait_status, 0);
	}
	return NULL;
}

/* Keeps both ends clear of the standard descriptors, which the caller may have closed. */
static bool open_pair(int type, int ends[2])
{
	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) != 0)
		return false;
	for (int end = OURS; end <= THEIRS; end++) {
		int low = ends[end];

		if (low <= STDERR_FILENO) {
			ends[end] = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
			close(low);
		}
	}
	return ends[OURS] >= 0 && ends[THEIRS] >= 0;
}

static bool open_sockets(struct helper *helper)
{
	const int room = FILE_SOCKET_BYTES;
	const struct timeval wait = { .tv_sec = FILE_WAIT_MS / 1000 };

	return open_pair(SOCK_SEQPACKET, helper->files) && open_pair(SOCK_STREAM, helper->messages) &&
	       setsockopt(helper->files[OURS], SOL_SOCKET, SO_SNDBUF, &room, sizeof(room)) == 0 &&
	       setsockopt(helper->files[OURS], SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof(wait)) == 0;
}

static void prepare_command(struct helper *helper, const struct symbol_search *search)
{
	helper->arguments[0] = installed_path("lib/xtrack/xtrack_symbols");
	helper->arguments[ARGUMENT_SYSROOT] = (char *)(search->sysroot ?: "");
	helper->arguments[ARGUMENT_DEBUG_PATHS] = (char *)(search->debug_paths ?: "");
	helper->arguments[ARGUMENT_EXTRA_PATHS] = (char *)(search->extra_paths ?: "");
	for (char **entry = environ; entry && *entry; entry++)
		if (!starts_with(*entry, "LD_PRELOAD=") && !starts_with(*entry, "LD_AUDIT=") &&
		    (search->debuginfod || !starts_with(*entry, "DEBUGINFOD_URLS=")))
			vec_push(&helper->environment, xstrdup(*entry));
	vec_push(&helper->environment, NULL);
}

/* These two return an errno value. */
static int prepare_descriptors(struct helper *helper)
{
	posix_spawn_file_actions_t *actions = &helper->actions;

	return posix_spawn_file_actions_adddup2(actions, helper->files[THEIRS], STDIN_FILENO) ?:
	       posix_spawn_file_actions_adddup2(actions, helper->messages[THEIRS], STDOUT_FILENO) ?:
	       posix_spawn_file_actions_addclose(actions, STDERR_FILENO);
}

static int prepare_signals(struct helper *helper)
{
	sigset_t stops;

	/* It starts in our process group. If it were stopped before its exec, its parent thread would hang. */
	sigemptyset(&stops);
	sigaddset(&stops, SIGTSTP);
	sigaddset(&stops, SIGTTIN);
	sigaddset(&stops, SIGTTOU);
	return posix_spawnattr_setsigmask(&helper->attributes, &stops)
	               ?: posix_spawnattr_setflags(&helper->attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
}

static void release(struct helper *helper)
{
	for (int end = OURS; end <= THEIRS; end++) {
		close_if_open(&helper->files[end]);
		close_if_open(&helper->messages[end]);
	}
	vec_for(entry, &helper->environment)
		free(*entry);
	vec_free(&helper->environment);
	free(helper->arguments[0]);
	posix_spawn_file_actions_destroy(&helper->actions);
	posix_spawnattr_destroy(&helper->attributes);
	sem_destroy(&helper->stop);
	free(helper);
}

static void explain_no_start(const struct helper *helper, int error, struct xt_error *err)
{
	error_set(err, "%s cannot be started: %s", helper->arguments[0], strerror(error));
}

struct helper *helper_start(const struct symbol_search *search, struct xt_error *err)
{
	struct helper *helper = xcalloc(1, sizeof(*helper));

	*helper = (struct helper){ .files = { -1, -1 }, .messages = { -1, -1 } };
	sem_init(&helper->stop, 0, 0);
	posix_spawn_file_actions_init(&helper->actions);
	posix_spawnattr_init(&helper->attributes);
	prepare_command(helper, search);

	int error = open_sockets(helper) ? 0 : errno;

	error = error ?: prepare_descriptors(helper) ?: prepare_signals(helper);
	if (error == 0 && !thread_start(&helper->parent_thread, spawn_and_reap, helper))
		error = EAGAIN;
	if (error == 0)
		return helper;
	explain_no_start(helper, error, err);
	release(helper);
	return NULL;
}

int helper_socket(const struct helper *helper)
{
	return helper->messages[OURS];
}

void helper_send_file(struct helper *helper, uint32_t module, int fd, int root_fd)
{
	const int fds[] = { fd, root_fd };
	size_t fd_bytes = root_fd >= 0 ? sizeof(fds) : sizeof(fd);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fds))] = { 0 };
	struct msghdr packet = { .msg_iov = &(struct iovec){ &module, sizeof(module) },
		                 .msg_iovlen = 1,
		                 .msg_control = control,
		                 .msg_controllen = CMSG_SPACE(fd_bytes) };
	struct cmsghdr *rights = (struct cmsghdr *)control;

	*rights = (struct cmsghdr){ .cmsg_len = CMSG_LEN(fd_bytes), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(rights), fds, fd_bytes);
	for (int tries = 0; tries < FILE_WAIT_MS; tries++) {
		if (sendmsg(helper->files[OURS], &packet, MSG_NOSIGNAL | (helper->congested ? MSG_DONTWAIT : 0)) >= 0) {
			helper->congested = false;
			return;
		}
		if (helper->congested || (errno != EINTR && errno != ETOOMANYREFS))
			break;
		usleep(1000);
	}
	helper->congested = true;
}

bool helper_stop(struct helper *helper, struct xt_error *ending)
{
	sem_post(&helper->stop);
	pthread_join(helper->parent_thread, NULL);

	bool ran = helper->spawn_error == 0;
	int status = helper->wait_status;

	if (!ran)
		explain_no_start(helper, helper->spawn_error, ending);
	else if (WIFSIGNALED(status))
		error_set(ending, "xtrack_symbols died of SIG%s", signal_name(WTERMSIG(status)) ?: "?");
	else if (WEXITSTATUS(status) == HELPER_EXIT_NO_MEMORY)
		error_set(ending, "xtrack_symbols ran out of memory");
	else
		error_set(ending, "xtrack_symbols ended with status %d", WEXITSTATUS(status));
	release(helper);
	return ran;
}
