#include "recorder/attach/welcome_server.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "common/base/thread.h"
#include "common/protocol/handshake.h"

static void send_welcome(struct welcome_server *server, int socket)
{
	const struct injection *injection = server->injection;
	uint64_t arguments = atomic_exchange(&server->arguments, 0);

	if (arguments && target_write(server->target, arguments + offsetof(struct attach_arguments, is_accepted),
	                              &(bool){ true }, 1))
		server->has_failed = !injection->welcome(injection->context, socket, &server->failure);
}

static void *serve(void *argument)
{
	struct welcome_server *server = argument;

	/* A thread of the target waits for us. This needs a privilege, and can do without. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	for (int socket; (socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(socket)) {
		struct ucred peer;

		if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
		    peer.pid == server->injection->pid)
			send_welcome(server, socket);
	}
	return NULL;
}

static bool enter_network_of(pid_t pid, pid_t tid)
{
	AUTO_CLOSE int fd = procfs_open_thread(pid, tid, "ns/net", O_RDONLY);
	struct stat theirs, ours;

	/* A kernel without namespaces has no such file. */
	if (fd < 0)
		return true;
	return (fstat(fd, &theirs) == 0 && stat("/proc/self/ns/net", &ours) == 0 && theirs.st_ino == ours.st_ino) ||
	       setns(fd, CLONE_NEWNET) == 0;
}

static bool start_listening(struct welcome_server *server)
{
	struct sockaddr_un address;
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) != sizeof(random))
		return false;
	server->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (server->listener < 0)
		return false;
	snprintf(server->name, sizeof(server->name), "xtrack-a%016" PRIx64, random);

	socklen_t length = handshake_address(server->name, &address);

	if (bind(server->listener, (struct sockaddr *)&address, length) == 0 &&
	    listen(server->listener, SOMAXCONN) == 0 && thread_start(&server->thread, serve, server))
		return true;
	close(server->listener);
	server->name[0] = '\0';
	return false;
}

static bool explain_refused_offer(struct xt_error *err)
{
	if (errno == EPERM)
		return failure(err, "no permission: it cannot reach xtrack's socket, and taking one from it needs "
		                    "CAP_SYS_PTRACE");
	return failure(err,
	               "it cannot reach xtrack's socket, and taking one from it needs Linux 5.6, or 6.9 if its main "
	               "thread has exited (pidfd_getfd: %m); run xtrack as root, or in its network namespace");
}

bool welcome_server_start(struct welcome_server *server, pid_t tid, struct xt_error *err)
{
	if (server->has_started)
		return true;
	server->has_started = true;
	if (enter_network_of(server->injection->pid, tid) && start_listening(server))
		return true;
	/* No descriptor has this number, so EBADF means that the permission checks passed. */
	if (target_take_descriptor(server->target, tid, INT_MAX) >= 0 || errno == EBADF || errno == ESRCH)
		return true;
	return explain_refused_offer(err);
}

void welcome_server_stop(struct welcome_server *server)
{
	if (!server->name[0])
		return;
	shutdown(server->listener, SHUT_RDWR);
	pthread_join(server->thread, NULL);
	close(server->listener);
}

void welcome_server_take_offer(struct welcome_server *server, pid_t tid, int their_socket)
{
	AUTO_CLOSE int socket = target_take_descriptor(server->target, tid, their_socket);

	if (socket < 0) {
		explain_refused_offer(&server->failure);
		server->has_failed = true;
		return;
	}
	send_welcome(server, socket);
}
