#include "recorder/signals.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/procfs.h"
#include "recorder/witness.h"

void signals_taken(sigset_t *signals)
{
	static const int taken[] = { SIGHUP,  SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,   SIGPIPE,  SIGALRM,
		                     SIGTERM, SIGCHLD, SIGXFSZ, SIGPWR,  SIGVTALRM, SIGWINCH, SIGPROF };

	sigemptyset(signals);
	for (size_t i = 0; i < LENGTH(taken); i++)
		sigaddset(signals, taken[i]);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		sigaddset(signals, number);
}

int signals_open(void)
{
	sigset_t signals;

	signals_taken(&signals);
	return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool ignores_interrupts(pid_t pid)
{
	static const char field[] = "\nSigIgn:";
	char *status = procfs_read(pid, "status", NULL), *line = status ? strstr(status, field) : NULL;
	bool ignores = line && strtoull(line + strlen(field), NULL, 16) >> (SIGINT - 1) & 1;

	free(status);
	return ignores;
}

enum signal_effect signals_handle(const struct signalfd_siginfo *signal, pid_t child)
{
	int number = (int)signal->ssi_signo;
	pid_t sender = (pid_t)signal->ssi_pid;

	if (number == SIGCHLD || sender == getpid())
		return SIGNAL_CHANGES_NOTHING;
	if (child == 0)
		return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT
		               ? SIGNAL_ENDS_XTRACK
		               : SIGNAL_CHANGES_NOTHING;

	/* The terminal signals the whole group, but a hangup and an inherited alarm come to us alone. */
	bool from_terminal =
		signal->ssi_code == SI_KERNEL && number != SIGALRM && (number != SIGHUP || getsid(0) != getpid());
	bool to_group = witness_saw(number, sender) || from_terminal;
	pid_t group = getpgid(child);

	if (number == SIGINT && ignores_interrupts(child))
		return from_terminal ? SIGNAL_ENDS_RECORDING : SIGNAL_ENDS_XTRACK;
	if (sender == child || (to_group && group == getpgrp()))
		return SIGNAL_CHANGES_NOTHING;
	if (signal->ssi_code == SI_QUEUE)
		sigqueue(child, number, (union sigval){ .sival_ptr = (void *)(uintptr_t)signal->ssi_ptr });
	else if (!to_group)
		kill(child, number);
	/* A program such as timeout makes itself a group's leader, which without xtrack it would have been already. */
	else if (group == child && getpgrp() == getpid())
		killpg(group, number);
	return SIGNAL_CHANGES_NOTHING;
}
