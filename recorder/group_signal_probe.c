#include "recorder/group_signal_probe.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/procfs.h"
#include "common/protocol/older_systems.h"

#define NAME "signal-witness"

enum { ANSWER_WAIT_MS = 4000, FIRST_LOOK_MS = 10, LAST_LOOK_MS = 100, MAX_UNCLAIMED = 4096 };
enum { CHANNEL_FD, WAKEUP_FD, FIRST_UNUSED_FD };

struct request {
	int signal; /* 0: this sets `watch` */
	pid_t sender;
	unsigned wait_ms;
	enum group_signal_probe_watch watch;
	pid_t thread; /* the one that is about to stop */
};

static pid_t probe;
static int channel = -1;

/* The probe is cloned from a process with threads, so its own code, from here to serve(), must not allocate. */

static pid_t recorder, traced_program;

/* Real-time signals queue, so one from another sender may be waiting for a later question. */
static struct {
	int signal;
	pid_t sender;
} unclaimed[MAX_UNCLAIMED];
static size_t unclaimed_count;

static bool has_got(const struct request *request)
{
	struct timespec wait = { .tv_nsec = request->wait_ms * 1000000L };
	sigset_t wanted;
	siginfo_t got;

	for (size_t i = 0; i < unclaimed_count; i++) {
		if (unclaimed[i].signal == request->signal && unclaimed[i].sender == request->sender) {
			unclaimed[i] = unclaimed[--unclaimed_count];
			return true;
		}
	}
	sigemptyset(&wanted);
	sigaddset(&wanted, request->signal);
	while (sigtimedwait(&wanted, &got, &wait) > 0) {
		if (got.si_pid == request->sender)
			return true;
		if (got.si_signo >= SIGRTMIN && unclaimed_count < MAX_UNCLAIMED) {
			unclaimed[unclaimed_count].signal = got.si_signo;
			unclaimed[unclaimed_count++].sender = got.si_pid;
		}
	}
	return false;
}

/* As ps shows it; 0 if /proc does not tell, as for a main thread that has exited alone. */
static char read_state(pid_t pid)
{
	struct procfs_stat fields = procfs_read_stat(pid, pid);

	return fields.state == 'Z' && fields.threads > 1 ? 0 : fields.state;
}

static bool recorder_is_needed(enum group_signal_probe_watch watch, const struct shared_control *control)
{
	char state = read_state(traced_program);

	return (state != 0 && state != 'T') ||
	       (watch == WATCH_PROGRAM_AND_OTHERS &&
	        (!control->asleep || poll(&(struct pollfd){ WAKEUP_FD, POLLIN, 0 }, 1, 0) > 0));
}

/* A needless SIGCONT would cancel a stop signal that the recorder has yet to read. */
static bool recorder_may_be_stopped(void)
{
	char state = read_state(recorder);

	return state == 0 || state == 'T';
}

/* Returns when the next request has come. Sent to a thread, our SIGCONT cannot merge with one for the program. */
static void watch_over_recorder(const struct request *request, const struct shared_control *control)
{
	struct pollfd requests = { CHANNEL_FD, POLLIN, 0 };

	for (int wait_ms = FIRST_LOOK_MS; poll(&requests, 1, wait_ms) <= 0; wait_ms = MIN(wait_ms + 1, LAST_LOOK_MS))
		if (recorder_is_needed(request->watch, control) && recorder_may_be_stopped())
			syscall(SYS_tgkill, recorder, request->thread, SIGCONT);
}

/* What pkill, killall or pidof picks as xtrack must not reach the probe, or it would never reach the program. */
static void change_name(size_t command_line_bytes)
{
	if (command_line_bytes > 0) {
		strncpy(program_invocation_name, NAME, command_line_bytes);
		program_invocation_name[command_line_bytes - 1] = '\0';
	}
	prctl(PR_SET_NAME, NAME);
	prctl(PR_SET_DUMPABLE, 0);
}

_Noreturn static void serve(int socket, const struct wakeup *wakeup)
{
	dup2(socket, CHANNEL_FD);
	dup2(wakeup->epoll_fd, WAKEUP_FD);
	close_descriptors_from(FIRST_UNUSED_FD);
	for (struct request request; read(CHANNEL_FD, &request, sizeof(request)) == sizeof(request);) {
		bool answer = request.signal == 0 || has_got(&request);

		send(CHANNEL_FD, &answer, sizeof(answer), MSG_NOSIGNAL);
		if (request.watch != WATCH_NOTHING)
			watch_over_recorder(&request, wakeup->control);
	}
	_exit(0);
}

void group_signal_probe_start(pid_t program, const struct wakeup *wakeup)
{
	size_t command_line_bytes = 0;
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
		return;
	recorder = getpid();
	traced_program = program;
	free(procfs_read(recorder, "cmdline", &command_line_bytes));
	/* With no exit signal, it is not among the children that xtrack waits for. */
	probe = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	if (probe == 0) {
		change_name(command_line_bytes);
		serve(sockets[1], wakeup);
	}
	close(sockets[1]);
	if (probe > 0)
		channel = sockets[0];
	else
		close(sockets[0]);
}

pid_t group_signal_probe_pid(void)
{
	return MAX(probe, 0);
}

int group_signal_probe_descriptor(void)
{
	return channel;
}

/* Tries are counted, not time, which also passes while the whole group is stopped. */
static bool wait_for_answer(void)
{
	for (int tries = 0; tries < ANSWER_WAIT_MS / FIRST_LOOK_MS; tries++) {
		siginfo_t stop = { 0 };

		/* SIGSTOP may have gone to the group, and SIGCONT to xtrack alone. The probe may be slow to stop. */
		if (waitid(P_PID, probe, &stop, WSTOPPED | WNOHANG | __WCLONE) == 0 && stop.si_pid != 0)
			kill(probe, SIGCONT);
		if (poll(&(struct pollfd){ channel, POLLIN, 0 }, 1, FIRST_LOOK_MS) == 1)
			return true;
	}
	return false;
}

static bool ask(struct request request)
{
	bool answer = false;

	if (probe <= 0)
		return false;
	if (send(channel, &request, sizeof(request), MSG_NOSIGNAL) != sizeof(request) || !wait_for_answer() ||
	    read(channel, &answer, sizeof(answer)) != sizeof(answer))
		group_signal_probe_stop();
	return answer;
}

/* The kernel signals a group's newest members first, so the probe has its signal before xtrack asks. */
bool group_signal_probe_saw(int signal, pid_t sender, unsigned wait_ms)
{
	return ask((struct request){ .signal = signal, .sender = sender, .wait_ms = wait_ms });
}

void group_signal_probe_forget(int signal)
{
	enum { NO_SENDER = -1 };

	group_signal_probe_saw(signal, NO_SENDER, 0);
}

bool group_signal_probe_watch(enum group_signal_probe_watch watch)
{
	return ask((struct request){ .watch = watch, .thread = own_thread_id() });
}

void group_signal_probe_stop(void)
{
	if (probe <= 0)
		return;
	kill(probe, SIGKILL);
	waitpid(probe, NULL, __WCLONE);
	close(channel);
	channel = -1;
	probe = 0;
}
