#include "recorder/signals.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "recorder/group_signal_probe.h"

/* timeout and systemd signal xtrack first, and everyone else just after. */
enum { WAIT_FOR_THE_OTHERS_MS = 20 };

int signals_open(void)
{
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	return signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signal_is_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

bool signal_is_request_to_end(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

bool signal_is_pending(int number)
{
	sigset_t pending;

	return sigpending(&pending) == 0 && sigismember(&pending, number);
}

bool signal_is_own(const struct signalfd_siginfo *signal)
{
	pid_t sender = (pid_t)signal->ssi_pid;

	return (signal->ssi_signo == SIGCHLD && signal->ssi_code > 0) || sender == getpid() ||
	       (sender != 0 && sender == group_signal_probe_pid());
}

bool signal_went_to_group(const struct signalfd_siginfo *signal)
{
	static struct {
		bool is_expected;
		pid_t sender;
	} repeats[NSIG];
	int number = (int)signal->ssi_signo;
	pid_t sender = (pid_t)signal->ssi_pid;
	bool from_kernel = signal->ssi_code == SI_KERNEL;

	if (signal->ssi_code < 0)
		return false;
	/* The terminal signals the whole group, but a hangup goes to the session's leader alone. */
	if (group_signal_probe_pid() == 0)
		return from_kernel && ((number != SIGHUP && number != SIGCONT) || getsid(0) != getpid());

	bool can_be_cancelled = number == SIGCONT || signal_is_stop(number);
	bool is_repeat = repeats[number].is_expected && repeats[number].sender == sender;
	bool may_come_later = signal_is_request_to_end(number) && !from_kernel && !is_repeat;
	bool to_group =
		group_signal_probe_saw(number, sender, may_come_later ? WAIT_FOR_THE_OTHERS_MS : 0) || is_repeat;

	/* One that has come again while we asked may have merged with the first in the probe. */
	repeats[number].is_expected = to_group && number < SIGRTMIN && !can_be_cancelled && signal_is_pending(number);
	repeats[number].sender = sender;
	return to_group;
}

bool signal_is_cancelled(int number)
{
	if (number == SIGCONT)
		return signal_is_pending(SIGTSTP) || signal_is_pending(SIGTTIN) || signal_is_pending(SIGTTOU);
	return signal_is_stop(number) && signal_is_pending(SIGCONT);
}

void signal_forget_cancelled_by(int number)
{
	static const int all[] = { SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU };

	for (size_t i = 0; i < LENGTH(all); i++)
		if ((all[i] == SIGCONT ? signal_is_stop(number) : number == SIGCONT) && !signal_is_pending(all[i]))
			group_signal_probe_forget(all[i]);
}

void signal_pass_on(const struct signalfd_siginfo *signal, pid_t target)
{
	siginfo_t copy = { .si_signo = (int)signal->ssi_signo, .si_code = signal->ssi_code };

	copy.si_pid = (pid_t)signal->ssi_pid;
	copy.si_uid = signal->ssi_uid;
	copy.si_ptr = (void *)(uintptr_t)signal->ssi_ptr;
	/* Only a queued signal may name another sender. */
	if (copy.si_code != SI_QUEUE || syscall(SYS_rt_sigqueueinfo, target, copy.si_signo, &copy) != 0)
		kill(target, copy.si_signo);
}

static bool is_in_set(const char *status, const char *field, int number)
{
	return strtoull(procfs_field(status, field), NULL, 16) >> (number - 1) & 1;
}

bool signal_was_ignored(int number)
{
	struct sigaction action;

	return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool signal_interrupt_is_ignored_by(pid_t pid)
{
	AUTO_FREE char *status = procfs_read(pid, "status", NULL);
	bool ignores = is_in_set(status, "SigIgn", SIGINT);
	bool is_in_system = !signal_was_ignored(SIGINT) && is_in_set(status, "SigIgn", SIGQUIT) &&
	                    is_in_set(status, "SigBlk", SIGCHLD);

	return ignores && !is_in_system;
}

bool signal_stop_self(int number)
{
	sigset_t just_that;

	/* Raising a stop signal would throw this one away. */
	if (signal_is_pending(SIGCONT))
		return true;
	sigemptyset(&just_that);
	sigaddset(&just_that, number);
	signal(number, SIG_DFL);
	raise(number);
	pthread_sigmask(SIG_UNBLOCK, &just_that, NULL);
	pthread_sigmask(SIG_BLOCK, &just_that, NULL);
	return signal_is_pending(SIGCONT) || signal_is_cancelled(SIGCONT);
}
