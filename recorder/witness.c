#include "recorder/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/procfs.h"

#define NAME "signal-witness"

enum { ANSWER_WAIT_MS = 2000 };

struct question {
	int signal;
	pid_t sender;
};

static pid_t witness;
static int channel = -1;

/* What pkill, killall or pidof picks as xtrack must not reach the witness, or it would never reach the program. */
static void change_name(void)
{
	size_t size = 0;

	free(procfs_read(getpid(), "cmdline", &size));
	if (size > 0) {
		memset(program_invocation_name, 0, size);
		snprintf(program_invocation_name, size, "%s", NAME);
	}
	prctl(PR_SET_NAME, NAME);
	prctl(PR_SET_DUMPABLE, 0);
}

_Noreturn static void answer_questions(int socket)
{
	dup2(socket, STDIN_FILENO);
	close_range(STDIN_FILENO + 1, ~0u, 0);
	change_name();
	for (struct question question; read(STDIN_FILENO, &question, sizeof(question)) == sizeof(question);) {
		sigset_t wanted;
		siginfo_t got;

		sigemptyset(&wanted);
		sigaddset(&wanted, question.signal);

		bool saw = sigtimedwait(&wanted, &got, &(struct timespec){ 0 }) > 0 && got.si_pid == question.sender;

		send(STDIN_FILENO, &saw, sizeof(saw), MSG_NOSIGNAL);
	}
	_exit(0);
}

void witness_start(void)
{
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
		return;
	/* With no exit signal, it is not among the children that xtrack waits for. */
	witness = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	if (witness == 0)
		answer_questions(sockets[1]);
	close(sockets[1]);
	channel = sockets[0];
}

/* The kernel signals a group's newest members first, so the witness has its signal before xtrack asks. */
bool witness_saw(int signal, pid_t sender)
{
	struct question question = { signal, sender };
	bool saw = false;

	if (witness <= 0)
		return false;
	if (send(channel, &question, sizeof(question), MSG_NOSIGNAL) != sizeof(question) ||
	    poll(&(struct pollfd){ .fd = channel, .events = POLLIN }, 1, ANSWER_WAIT_MS) != 1 ||
	    read(channel, &saw, sizeof(saw)) != sizeof(saw))
		witness_stop();
	return saw;
}

void witness_stop(void)
{
	if (witness <= 0)
		return;
	kill(witness, SIGKILL);
	waitpid(witness, NULL, __WCLONE);
	close(channel);
	witness = 0;
}
