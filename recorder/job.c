#include "recorder/job.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/safe_open.h"
#include "common/base/thread.h"
#include "common/base/units.h"
#include "common/trace/writer.h"
#include "recorder/group_signal_probe.h"
#include "recorder/signals.h"

enum {
	LOOK_INTERVAL_MS = 100, /* no signal tells that the program has changed its group, or of a shell's `fg` */
	AWAKE_MS = 100,         /* the recorder serves other processes so long before it stops again */
};

bool job_open(struct job *job, struct wakeup *wakeup, struct xt_error *err)
{
	pthread_mutexattr_t attributes;

	/* job_update() is called with and without the lock, and any thread that runs out of memory finishes the job. */
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
	pthread_mutex_init(&job->lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
	job->wakeup = wakeup;
	job->parent = getppid();
	job->has_descendants = job->program != 0;
	job->signal_fd = signals_open();
	return job->signal_fd >= 0 || failure(err, "cannot wait for signals: %m");
}

struct program_state {
	pid_t pid; /* 0 unless it is alive */
	int stop_signal, death_signal;
};

static struct program_state look_at_program(const struct job *job)
{
	siginfo_t info = { 0 };

	if (job->program == 0 || job->has_ended)
		return (struct program_state){ .death_signal =
			                               WIFSIGNALED(job->wait_status) ? WTERMSIG(job->wait_status) : 0 };
	waitid(P_PID, job->program, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
	if (info.si_pid == 0 || info.si_code == CLD_TRAPPED)
		return (struct program_state){ .pid = job->program };
	if (info.si_code == CLD_STOPPED)
		return (struct program_state){ .pid = job->program, .stop_signal = info.si_status };
	return (struct program_state){ .death_signal = info.si_code == CLD_EXITED ? 0 : info.si_status };
}

static bool is_for_lack_of_terminal(int stop_signal)
{
	return stop_signal == SIGTTIN || stop_signal == SIGTTOU;
}

/*
 * A shell makes a job's first process the leader of a group, and gives that group the terminal. A program that makes
 * itself a leader, as timeout does, therefore stays in the foreground; but under xtrack it gets a new group. xtrack
 * then stands for that group towards the shell, and lends it the terminal.
 *
 * This tells whether the program has left xtrack's group for one that without xtrack would have been the same.
 */
static bool is_split_job(pid_t program)
{
	return program != 0 && getpgrp() == getpid() && getpgid(program) == program;
}

/* Moves the controlling terminal's foreground to the group `to`, if there is one and it is with `from`. */
static bool pass_terminal(pid_t from, pid_t to)
{
	AUTO_CLOSE int fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	/* With SIGTTOU blocked, this works from the background too. */
	return fd >= 0 && tcgetpgrp(fd) == from && tcsetpgrp(fd, to) == 0;
}

static bool lend_terminal(struct job *job)
{
	bool is_lent = pass_terminal(getpgrp(), job->program);

	job->lends_terminal |= is_lent;
	return is_lent;
}

static bool take_terminal_back(struct job *job)
{
	bool was_lent = job->lends_terminal;

	job->lends_terminal = false;
	return was_lent && pass_terminal(job->program, getpgrp());
}

static void keep_program_in_foreground(struct job *job)
{
	struct program_state program = look_at_program(job);
	bool wants_terminal =
		program.stop_signal ? is_for_lack_of_terminal(program.stop_signal) : !job->others_need_terminal;

	if (!is_split_job(program.pid))
		take_terminal_back(job);
	/* One that has touched the terminal in the meantime was stopped for it. */
	else if (wants_terminal && lend_terminal(job) &&
	         (program.stop_signal || processes_group_has_stopped_member(program.pid)))
		killpg(program.pid, SIGCONT);
}

static void handle_without_program(struct job *job, int number, int death_signal)
{
	bool ends = job->is_service ? number == SIGINT : signal_is_request_to_end(number);

	if (signal_is_stop(number))
		signal_stop_self(number);
	/* The program can die of the group's signal before we read our copy. */
	else if (ends && number == death_signal && job->request_to_end == 0)
		job->request_to_end = number;
	else if (ends && !(number == SIGHUP && signal_was_ignored(SIGHUP)))
		job->ends_recording = job->leaves_program = true;
}

static void handle_for_split_job(struct job *job, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;

	/* The rest of a pipeline, such as a pager, is still in our group. */
	if (is_for_lack_of_terminal(number) && signal->ssi_code == SI_KERNEL && take_terminal_back(job)) {
		job->others_need_terminal = true;
		killpg(getpgrp(), SIGCONT);
		group_signal_probe_forget(SIGCONT);
		return;
	}
	if (number == SIGCONT && !job->others_need_terminal)
		lend_terminal(job);
	/* In a session of its own the program cannot be stopped that way, and the shell wants its prompt back. */
	if (signal_is_stop(number) && getsid(job->program) != getsid(0))
		signal_stop_self(number);
	else
		signal_pass_on(signal, -job->program);
}

/* The probe can miss one in a burst of stop and continue signals, and a mistake would stop the parent. */
static bool is_surely_for_parent(const struct job *job, int number)
{
	return group_signal_probe_pid() != 0 && number != SIGCONT && !signal_is_stop(number) && job->parent > 0 &&
	       getppid() == job->parent;
}

static void handle_for_program(struct job *job, const struct signalfd_siginfo *signal, bool to_group)
{
	int number = (int)signal->ssi_signo;
	bool from_program = (pid_t)signal->ssi_pid == job->program;

	if (number == SIGCONT || signal_is_stop(number))
		job->group_was_stopped = to_group && number != SIGCONT;
	if (number == SIGINT && signal_interrupt_is_ignored_by(job->program)) {
		job->leaves_program |= signal->ssi_code != SI_KERNEL;
		job->ends_recording = true;
		return;
	}
	if (signal_is_request_to_end(number))
		job->request_to_end = number;
	/* It meant its parent, as a server does that signals when it is ready. */
	if (from_program && !to_group && is_surely_for_parent(job, number))
		signal_pass_on(signal, job->parent);
	else if (!from_program && !to_group)
		signal_pass_on(signal, job->program);
	else if (!from_program && is_split_job(job->program))
		handle_for_split_job(job, signal);
}

static void handle_signal(struct job *job, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;

	signal_forget_cancelled_by(number);
	if (signal_is_own(signal))
		return;
	/* The limit counts each process's own time, and SIGKILL follows. */
	if (number == SIGXCPU && signal->ssi_code == SI_KERNEL) {
		job->ends_recording = job->is_out_of_cpu_time = true;
		return;
	}

	bool to_group = signal_went_to_group(signal);
	struct program_state program = look_at_program(job);

	if (signal_is_request_to_end(number) && (number != SIGHUP || program.pid == 0))
		trace_writers_stop_waiting();
	if (signal_is_cancelled(number))
		return;
	if (program.pid)
		handle_for_program(job, signal, to_group);
	else
		handle_without_program(job, number, program.death_signal);
}

/*
 * Whoever waits for xtrack must see it stop. If the program stopped alone, its children still need the recorder, and
 * one of them may be about to continue it.
 */
static void stop_with_program(struct job *job, int stop_signal)
{
	if (monotonic_ns() < job->stays_awake_until_ns)
		return;
	signal_forget_cancelled_by(SIGTSTP);
	/* Whoever needs the recorder clears this. */
	job->wakeup->control->asleep = 1;
	/* Without a probe, only those who stopped the whole group are sure to continue us. */
	if (!group_signal_probe_watch(job->group_was_stopped ? WATCH_PROGRAM : WATCH_PROGRAM_AND_OTHERS) &&
	    !job->group_was_stopped)
		return;
	if (look_at_program(job).stop_signal && !signal_stop_self(stop_signal) && stop_signal != SIGSTOP) {
		/* Our group is orphaned. In it, the program would not have stopped either. */
		if (is_split_job(job->program))
			killpg(job->program, SIGCONT);
		else
			signal_stop_self(SIGSTOP);
	}
	group_signal_probe_watch(WATCH_NOTHING);
	job->stays_awake_until_ns = monotonic_ns() + AWAKE_MS * UINT64_C(1000000);
}

static void read_signals(struct job *job)
{
	for (struct signalfd_siginfo signal; read(job->signal_fd, &signal, sizeof(signal)) == sizeof(signal);)
		handle_signal(job, &signal);
}

void job_update(struct job *job)
{
	pthread_mutex_lock(&job->lock);
	read_signals(job);
	if (job->program)
		keep_program_in_foreground(job);

	struct program_state program = look_at_program(job);

	if (program.stop_signal) {
		/* A group's stop signal may reach the program before it reaches us. */
		read_signals(job);
		stop_with_program(job, program.stop_signal);
	} else {
		job->stays_awake_until_ns = 0;
	}
	if (program.pid == 0 && job->request_to_end != 0)
		job->was_ended_by_request =
			job->request_to_end == SIGTERM || job->request_to_end == program.death_signal;
	pthread_mutex_unlock(&job->lock);
}

static bool wait_for_signal(const struct job *job, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = job->signal_fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

static void *update_forever(void *argument)
{
	struct job *job = argument;

	for (;;) {
		bool has_signal = wait_for_signal(job, job->program ? LOOK_INTERVAL_MS : -1);

		/* Under the lock, or the probe could take this for a process that needs the recorder. */
		pthread_mutex_lock(&job->lock);
		if (has_signal)
			shared_control_wake_recorder(job->wakeup->control);
		job_update(job);
		pthread_mutex_unlock(&job->lock);
	}
	return NULL;
}

void job_start(struct job *job)
{
	pthread_t thread;

	/* If this fails, the recorder's own calls of job_update() must do. */
	if (thread_start(&thread, update_forever, job))
		pthread_detach(thread);
}

static bool has_later_children(const struct job *job)
{
	AUTO_FREE pid_list children = processes_children();
	size_t later = children.count;

	vec_for(child, &children)
		vec_for(earlier, &job->earlier_children)
			later -= *child == *earlier;
	return later > 0;
}

pid_t job_reap(struct job *job, int *wait_status)
{
	if (job->program == 0)
		return 0;
	pthread_mutex_lock(&job->lock);

	/* The symbolizer's helper is the child of another thread, so __WNOTHREAD leaves it out. */
	pid_t pid = waitpid(-1, wait_status, WNOHANG | __WNOTHREAD);

	if (pid == job->program && !job->has_ended) {
		job->has_ended = true;
		job->wait_status = *wait_status;
	}
	if (pid < 0)
		job->has_descendants = false;
	else if (pid > 0 && job->has_ended && job->earlier_children.count > 0)
		job->has_descendants = has_later_children(job);
	pthread_mutex_unlock(&job->lock);
	return MAX(pid, 0);
}

void job_finish(struct job *job)
{
	/* The thread waits at this lock until the process ends. */
	pthread_mutex_lock(&job->lock);
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	while (job->program) {
		int status;

		job_update(job);
		/* By its pid, since this may not be the main thread. */
		if (!job->has_ended)
			job->has_ended = waitpid(job->program, &job->wait_status, WNOHANG) > 0;
		while (job_reap(job, &status))
			continue;
		if (job->has_ended || job->leaves_program)
			break;
		wait_for_signal(job, LOOK_INTERVAL_MS);
	}
	take_terminal_back(job);
	group_signal_probe_stop();
}
