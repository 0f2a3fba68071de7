#include "recorder/attach/greeter.h"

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
#include "common/base/thread.h"
#include "common/protocol/rendezvous.h"

static void greet(struct greeter *greeter, int socket)
{
	const struct injection *injection = greeter->injection;
	uint64_t orders = atomic_exchange(&greeter->orders, 0);

	if (orders &&
	    target_write(greeter->target, orders + offsetof(struct attach_orders, is_greeted), &(bool){ true }, 1))
		greeter->has_failed = !injection->welcome(injection->context, socket, &greeter->failure);
}

static void *serve(void *argument)
{
	struct greeter *greeter = argument;

	/* A thread of the target waits for us. This needs a privilege, and can do without. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	for (int socket; (socket = accept4(greeter->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(socket)) {
		struct ucred peer;

		if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
		    peer.pid == greeter->injection->pid)
			greet(greeter, socket);
	}
	return NULL;
}

static bool enter_network_of(pid_t pid, pid_t tid)
{
	char *name = xasprintf("task/%d/ns/net", tid);
	int fd = procfs_open(pid, name, O_RDONLY);
	struct stat theirs, ours;

	free(name);
	/* A kernel without namespaces has no such file. */
	if (fd < 0)
		return true;

	bool is_there =
		(fstat(fd, &theirs) == 0 && stat("/proc/self/ns/net", &ours) == 0 && theirs.st_ino == ours.st_ino) ||
		setns(fd, CLONE_NEWNET) == 0;

	close(fd);
	return is_there;
}

static bool start_listening(struct greeter *greeter)
{
	struct sockaddr_un address;
	uint64_t random;

	if (getrandom(&random, sizeof(random), 0) != sizeof(random))
		return false;
	greeter->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (greeter->listener < 0)
		return false;
	snprintf(greeter->name, sizeof(greeter->name), "xtrack-a%016" PRIx64, random);

	socklen_t length = rendezvous_address(greeter->name, &address);

	if (bind(greeter->listener, (struct sockaddr *)&address, length) == 0 &&
	    listen(greeter->listener, SOMAXCONN) == 0 && thread_start(&greeter->thread, serve, greeter))
		return true;
	close(greeter->listener);
	greeter->name[0] = '\0';
	return false;
}

static void explain_refused_offer(struct xt_error *err)
{
	if (errno == EPERM)
		error_set(
			err,
			"no permission: it cannot reach xtrack's socket, and taking one from it needs CAP_SYS_PTRACE");
	else
		error_set(err,
		          "it cannot reach xtrack's socket, and taking one from it needs Linux 5.6, or 6.9 if its main "
		          "thread has exited (pidfd_getfd: %m); run xtrack as root, or in its network namespace");
}

bool greeter_start(struct greeter *greeter, pid_t tid, struct xt_error *err)
{
	if (greeter->has_started)
		return true;
	greeter->has_started = true;
	if (enter_network_of(greeter->injection->pid, tid) && start_listening(greeter))
		return true;
	/* No descriptor has this number, so EBADF means that the permission checks passed. */
	if (target_take_descriptor(greeter->target, tid, INT_MAX) >= 0 || errno == EBADF || errno == ESRCH)
		return true;
	explain_refused_offer(err);
	return false;
}

void greeter_stop(struct greeter *greeter)
{
	if (!greeter->name[0])
		return;
	shutdown(greeter->listener, SHUT_RDWR);
	pthread_join(greeter->thread, NULL);
	close(greeter->listener);
}

void greeter_take_offer(struct greeter *greeter, pid_t tid, int their_socket)
{
	int socket = target_take_descriptor(greeter->target, tid, their_socket);

	if (socket < 0) {
		explain_refused_offer(&greeter->failure);
		greeter->has_failed = true;
		return;
	}
	greet(greeter, socket);
	close(socket);
}
