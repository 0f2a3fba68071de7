/* xtrack_tune: finds the allocator settings under which a program is smallest or fastest. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/complain.h"
#include "common/base/escape.h"
#include "common/base/flags.h"
#include "common/base/safe_open.h"
#include "common/base/units.h"
#include "tools/tune/results.h"

enum { EXIT_PROGRAM_FAILS = 1, EXIT_TROUBLE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

struct options {
	bool goals[GOAL_COUNT];
	size_t runs;
	uint64_t timeout_ms;
	bool json, quiet, help, version;
	char **command;
};

struct session {
	struct runner runner;
	bool quiet, on_terminal;
};

static bool parse_goal(const char *text, void *field)
{
	bool *goals = field;

	for (enum goal goal = 0; goal < GOAL_COUNT; goal++)
		goals[goal] = strcmp(text, goal_names[goal]) == 0;
	return goals[GOAL_MEMORY] || goals[GOAL_TIME];
}

static bool parse_runs(const char *text, void *field)
{
	char *end;
	size_t runs = *(size_t *)field = strtoul(text, &end, 10);

	return *end == '\0' && runs >= LEAST_DECIDING_RUNS && runs <= MOST_DECIDING_RUNS;
}

static const struct flag_type goal_type = { VALUE_REQUIRED, parse_goal, "memory or time" };
static const struct flag_type runs_type = { VALUE_REQUIRED, parse_runs, "5 to 50" };

#define FIELD(name) offsetof(struct options, name)

static const struct flag flags[] = {
	{ "goal", 0, &goal_type, FIELD(goals), "memory|time",
	  "what to save (default: memory, or time if no memory can be saved)" },
	{ "runs", 0, &runs_type, FIELD(runs), "N", "runs of each finalist, 5 to 50 (default: 5)" },
	{ "timeout", 0, &flag_duration, FIELD(timeout_ms), "TIME",
	  "end a run after this long (default: 4 times the usual, plus 3s)" },
	{ "json", 0, &flag_switch, FIELD(json), NULL, "print the results as JSON" },
	{ "quiet", 'q', &flag_switch, FIELD(quiet), NULL, "show no progress" },
	{ "help", 'h', &flag_switch, FIELD(help), NULL, "show this help" },
	{ "version", 'v', &flag_switch, FIELD(version), NULL, "show the version" },
};

static void erase_progress(const struct session *session)
{
	if (session->on_terminal && !session->quiet)
		fputs("\r\033[K", stderr);
}

/* A terminal gets one line that follows each run, and a log gets a line for each round. */
static void show_progress(const struct session *session, const struct search_step *step)
{
	struct winsize window = { 0 };
	char line[160];

	if (session->quiet || (!session->on_terminal && step->place > 1))
		return;
	if (!session->on_terminal) {
		complain("%s, round %zu of %zu", step->stage, step->round, step->round_count);
		return;
	}
	snprintf(line, sizeof(line), "%s, run %zu of %zu: %s", step->stage,
	         (step->round - 1) * step->place_count + step->place, step->round_count * step->place_count,
	         step->candidate->name);
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	erase_progress(session);
	fprintf(stderr, "%.*s", window.ws_col > 0 ? window.ws_col - 1 : (int)sizeof(line), line);
}

static bool run_step(void *context, const struct search_step *step, double limit_s, struct run *run,
                     struct xt_error *err)
{
	struct session *session = context;

	show_progress(session, step);
	return runner_run(&session->runner, step->candidate->assignment, limit_s, run, err);
}

static int explain_failure(struct runner *runner, const struct search *search, const struct xt_error *err)
{
	complain("%s", err->text);
	if (runner->exec_errno)
		return runner->exec_errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	if (search->candidates.items[0].verdict != VERDICT_FAILED)
		return EXIT_TROUBLE;
	for (char *rest = runner->last_errors; rest && *rest; fputc('\n', stderr)) {
		fputs("  | ", stderr);
		put_escaped(stderr, strsep(&rest, "\n"));
	}
	return EXIT_PROGRAM_FAILS;
}

static int tune(const struct options *options, struct session *session)
{
	struct search search = { .candidates = candidates_create(),
		                 .deciding_runs = options->runs,
		                 .limit_s = (double)options->timeout_ms / 1000,
		                 .run = run_step,
		                 .context = session,
		                 .random_state = { 0, getpid(), monotonic_ns() } };
	struct xt_error err;
	bool complete = runner_open(&session->runner, options->command, &err);
	int status;

	for (enum goal goal = 0; complete && !search.best && goal < GOAL_COUNT; goal++)
		complete = !options->goals[goal] || search_for(&search, goal, &err);
	runner_close(&session->runner);
	erase_progress(session);
	if (!complete && !session->runner.interrupt) {
		status = explain_failure(&session->runner, &search, &err);
	} else {
		if (options->json)
			results_print_json(stdout, &search, options->command, complete);
		else
			results_print(stdout, &search, complete);
		status = finish_stdout() ? EXIT_SUCCESS : EXIT_TROUBLE;
	}
	candidates_destroy(&search.candidates);
	return status;
}

static int print_about(const struct options *options, const struct flag_group *group)
{
	if (options->help) {
		puts("Usage: xtrack_tune [OPTIONS] PROGRAM [ARGS]\n"
		     "Runs PROGRAM many times, under glibc tunables and other allocators, and names the best.");
		flags_print_help(stdout, group, 1);
	} else {
		puts("xtrack_tune " XTRACK_VERSION);
	}
	return finish_stdout() ? EXIT_SUCCESS : EXIT_TROUBLE;
}

int main(int argc UNUSED, char **argv)
{
	struct options options = { .goals = { true, true }, .runs = LEAST_DECIDING_RUNS };
	const struct flag_group group = { "Options", flags, LENGTH(flags), &options };
	struct xt_error err = { "no program to run" };

	fill_standard_descriptors(O_RDONLY);
	options.command = flags_parse_leading(&group, 1, argv, &err);
	if (options.command && (options.help || options.version))
		return print_about(&options, &group);
	if (!options.command || !*options.command) {
		complain("%s; see xtrack_tune --help", err.text);
		return EXIT_TROUBLE;
	}

	struct session session = { .quiet = options.quiet,
		                   .on_terminal = isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0 };
	int status = tune(&options, &session), interrupt = session.runner.interrupt;

	if (!interrupt)
		return status;
	/* A shell stops its loop only if the command died of the signal. */
	signal(interrupt, SIG_DFL);
	raise(interrupt);
	return EXIT_SIGNAL_BASE + interrupt;
}
