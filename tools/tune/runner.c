#include "tools/tune/runner.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "common/base/safe_open.h"
#include "common/trace/catalog.h"
#include "tools/tune/process_tree.h"

#define NS_PER_S 1e9

/* RSS is sampled a hundred times over the time that a run has lasted, within these bounds. */
enum { SAMPLES_PER_RUN = 100, SHORTEST_INTERVAL_NS = 500000, LONGEST_INTERVAL_NS = 10000000 };

enum { CHUNK_BYTES = 64 << 10, EXEC_FAILED = 127 };

/* The child's ends become its stdout and stderr. It writes errno to the last one if exec fails. */
enum channel { CHANNEL_OUTPUT, CHANNEL_ERRORS, CHANNEL_EXEC, CHANNEL_COUNT };

struct watch {
	struct runner *runner;
	struct run *run;
	struct process_tree tree;
	int channels[CHANNEL_COUNT][2];
	uint64_t start_ns, end_ns, sampled_ns, next_sample_ns, rss_bytes, peak_bytes;
	double byte_ns;
	bool timed_out;
};

bool runner_open(struct runner *runner, char *const *command, struct xt_error *err)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGQUIT, SIGCHLD, SIGPIPE };
	struct sigaction hangup;
	sigset_t mask;

	*runner = (struct runner){ .command = command, .adopts = process_tree_adopt_orphans() };
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&mask);
	for (size_t i = 0; i < LENGTH(caught); i++)
		sigaddset(&mask, caught[i]);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&mask, SIGHUP);
	sigprocmask(SIG_BLOCK, &mask, &runner->original_mask);
	runner->signals = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK);
	return (runner->signals >= 0 || failure(err, "cannot watch for signals: %m")) &&
	       input_open(&runner->input, err);
}

static void take_signals(struct runner *runner)
{
	for (struct signalfd_siginfo taken; read(runner->signals, &taken, sizeof(taken)) == sizeof(taken);)
		if (taken.ssi_signo != SIGCHLD && taken.ssi_signo != SIGPIPE)
			runner->interrupt = (int)taken.ssi_signo;
}

void runner_close(struct runner *runner)
{
	take_signals(runner);
	close(runner->signals);
	input_close(&runner->input);
	sigprocmask(SIG_SETMASK, &runner->original_mask, NULL);
}

/* In a session of its own, it can be killed as a whole, and cannot stop to wait for the terminal. */
static _Noreturn void become_program(const struct watch *watch, char *assignment, int input)
{
	setsid();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	sigprocmask(SIG_SETMASK, &watch->runner->original_mask, NULL);
	if (dup2(input, STDIN_FILENO) >= 0 && dup2(watch->channels[CHANNEL_OUTPUT][1], STDOUT_FILENO) >= 0 &&
	    dup2(watch->channels[CHANNEL_ERRORS][1], STDERR_FILENO) >= 0 && (!assignment || putenv(assignment) == 0))
		execvp(watch->runner->command[0], watch->runner->command);

	int cause = errno;

	_exit(write(watch->channels[CHANNEL_EXEC][1], &cause, sizeof(cause)) < 0 ? EXIT_FAILURE : EXEC_FAILED);
}

/* fork, not posix_spawn: a child that shared our memory would inherit its high-water mark. */
static bool start(struct watch *watch, char *assignment, struct xt_error *err)
{
	struct runner *runner = watch->runner;

	for (int i = 0; i < CHANNEL_COUNT; i++)
		if (pipe2(watch->channels[i], O_CLOEXEC) != 0)
			return failure(err, "cannot start %s: %m", runner->command[0]);

	int input = input_begin_run(&runner->input);

	if (input < 0)
		return failure(err, "cannot give the program its standard input: %m");
	watch->start_ns = watch->sampled_ns = monotonic_ns();
	watch->tree.leader = fork();
	if (watch->tree.leader == 0)
		become_program(watch, assignment, input);

	int cause = watch->tree.leader < 0 ? errno : 0;

	close(input);
	for (int i = 0; i < CHANNEL_COUNT; i++)
		close_if_open(&watch->channels[i][1]);
	if (read(watch->channels[CHANNEL_EXEC][0], &runner->exec_errno, sizeof(runner->exec_errno)) > 0)
		cause = runner->exec_errno;
	for (int i = 0; i < CHANNEL_COUNT; i++)
		fcntl(watch->channels[i][0], F_SETFL, O_NONBLOCK);
	return cause == 0 || failure(err, "cannot start %s: %s", runner->command[0], strerror(cause));
}

static void keep_tail(char *tail, size_t capacity, const char *text, size_t length)
{
	size_t old_length = strlen(tail), added = MIN(length, capacity - 1),
	       kept = MIN(old_length, capacity - 1 - added);

	memmove(tail, tail + old_length - kept, kept);
	*(char *)mempcpy(tail + kept, text + length - added, added) = '\0';
}

/* Returns whether there may be more. */
static bool drain(struct watch *watch, enum channel channel)
{
	char chunk[CHUNK_BYTES];
	ssize_t size = read(watch->channels[channel][0], chunk, sizeof(chunk));

	if (size == 0)
		close_if_open(&watch->channels[channel][0]);
	else if (size > 0 && channel == CHANNEL_OUTPUT)
		watch->run->output_checksum = crc32(watch->run->output_checksum, (const Bytef *)chunk, size);
	else if (size > 0)
		keep_tail(watch->runner->last_errors, sizeof(watch->runner->last_errors), chunk, size);
	return size == sizeof(chunk);
}

/* Each sample stands for the time since the one before, and the last one also for the rest. */
static void count_time(struct watch *watch, uint64_t now_ns)
{
	watch->byte_ns += (double)watch->rss_bytes * (double)(now_ns - watch->sampled_ns);
	watch->sampled_ns = now_ns;
}

static void sample(struct watch *watch, uint64_t now_ns)
{
	uint64_t interval_ns = (now_ns - watch->start_ns) / SAMPLES_PER_RUN;

	watch->rss_bytes = process_tree_rss_bytes(&watch->tree) ?: watch->rss_bytes;
	count_time(watch, now_ns);
	watch->peak_bytes = MAX(watch->peak_bytes, watch->rss_bytes);
	watch->next_sample_ns = now_ns + MIN(MAX(interval_ns, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS);
}

/* Leaves it unreaped, so that its process group keeps its number until it is killed. */
static bool has_ended(pid_t pid)
{
	siginfo_t child = { 0 };

	return waitid(P_PID, pid, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid != 0;
}

static bool serve(struct watch *watch, uint64_t wait_ns, struct xt_error *err)
{
	struct runner *runner = watch->runner;
	struct pollfd events[] = {
		{ .fd = watch->channels[CHANNEL_OUTPUT][0], .events = POLLIN },
		{ .fd = watch->channels[CHANNEL_ERRORS][0], .events = POLLIN },
		{ .fd = runner->signals, .events = POLLIN },
		input_interest(&runner->input),
	};

	if (ppoll(events, LENGTH(events), &(struct timespec){ .tv_nsec = (long)wait_ns }, NULL) < 0)
		return errno == EINTR || failure(err, "cannot wait for the program: %m");
	if (events[0].revents)
		drain(watch, CHANNEL_OUTPUT);
	if (events[1].revents)
		drain(watch, CHANNEL_ERRORS);
	if (events[2].revents)
		take_signals(runner);
	if (runner->interrupt)
		return failure(err, "interrupted");
	return !events[3].revents || input_advance(&runner->input, err);
}

static bool follow(struct watch *watch, double limit_s, struct xt_error *err)
{
	watch->next_sample_ns = monotonic_ns() + SHORTEST_INTERVAL_NS;
	for (;;) {
		bool ended = has_ended(watch->tree.leader);
		uint64_t now_ns = watch->end_ns = monotonic_ns();

		watch->timed_out = !ended && limit_s > 0 && (double)(now_ns - watch->start_ns) > limit_s * NS_PER_S;
		if (ended || watch->timed_out)
			return true;
		if (now_ns >= watch->next_sample_ns)
			sample(watch, now_ns);
		if (!serve(watch, watch->next_sample_ns - now_ns, err))
			return false;
	}
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static void describe_failure(struct watch *watch, int status)
{
	struct run *run = watch->run;
	struct process ended = { .ending = WIFSIGNALED(status) ? ENDED_SIGNAL : ENDED_EXIT,
		                 .ending_code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) };

	if (watch->timed_out)
		snprintf(run->failure, sizeof(run->failure), "timed out at %s",
		         format_duration((watch->end_ns - watch->start_ns) / 1000000).text);
	else if (status != 0)
		snprintf(run->failure, sizeof(run->failure), "%s", process_ending_text(&ended).text);
}

static void finish(struct watch *watch)
{
	double *measures = watch->run->measures, elapsed_ns = (double)(watch->end_ns - watch->start_ns);
	struct rusage usage = { 0 };
	int status = 0;

	process_tree_end(&watch->tree, &status, &usage);
	while (drain(watch, CHANNEL_OUTPUT) || drain(watch, CHANNEL_ERRORS))
		;
	count_time(watch, watch->end_ns);
	/* The kernel's peak RSS catches a spike between samples, but only that of the largest single process. */
	measures[MEASURE_PEAK_RSS] = (double)MAX(watch->peak_bytes, (uint64_t)usage.ru_maxrss * 1024);
	measures[MEASURE_MEAN_RSS] = watch->byte_ns > 0 ? watch->byte_ns / elapsed_ns : measures[MEASURE_PEAK_RSS];
	measures[MEASURE_TIME] = elapsed_ns / NS_PER_S;
	measures[MEASURE_CPU_TIME] = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
	measures[MEASURE_FAULTS] = (double)(usage.ru_minflt + usage.ru_majflt);
	describe_failure(watch, status);
}

bool runner_run(struct runner *runner, char *assignment, double limit_s, struct run *run, struct xt_error *err)
{
	struct watch watch = { .runner = runner, .run = run, .tree.adopts = runner->adopts };

	*run = (struct run){ 0 };
	runner->last_errors[0] = '\0';
	take_signals(runner);
	if (runner->interrupt)
		return failure(err, "interrupted");
	memset(watch.channels, -1, sizeof(watch.channels));

	bool followed = start(&watch, assignment, err) && follow(&watch, limit_s, err);

	if (watch.tree.leader > 0)
		finish(&watch);
	input_end_run(&runner->input);
	for (int i = 0; i < CHANNEL_COUNT; i++) {
		close_if_open(&watch.channels[i][0]);
		close_if_open(&watch.channels[i][1]);
	}
	return followed;
}
