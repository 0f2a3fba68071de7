/* xtrack_tune: finds the allocator settings under which a program is smallest or fastest. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/escape.h"
#include "common/base/units.h"
#include "tools/tune/results.h"

enum { EXIT_PROGRAM_FAILS = 1, EXIT_TROUBLE = 2, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

static const char usage[] = "Usage: xtrack_tune [OPTIONS] PROGRAM [ARGS]\n"
			    "Runs PROGRAM many times, under glibc tunables and other allocators, and names the best.\n"
			    "\n"
			    "  --goal memory|time  what to save (default: memory, or time if no memory can be saved)\n"
			    "  --runs N            runs of each finalist, 5 to 50 (default: 5)\n"
			    "  --timeout TIME      end a run after this long (default: 4 times the usual, plus 3s)\n"
			    "  --json              print the results as JSON\n"
			    "  -q, --quiet         show no progress\n"
			    "  -h, --help          show this help\n"
			    "  -v, --version       show the version\n";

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

static bool parse_goal(const char *text, struct options *options, struct xt_error *err)
{
	for (enum goal goal = 0; goal < GOAL_COUNT; goal++)
		options->goals[goal] = strcmp(text, goal_names[goal]) == 0;
	return options->goals[GOAL_MEMORY] || options->goals[GOAL_TIME] ||
	       failure(err, "--goal: expected memory or time, not \"%s\"", text);
}

static bool parse_runs(const char *text, struct options *options, struct xt_error *err)
{
	char *end;

	options->runs = strtoul(text, &end, 10);
	return (*end == '\0' && options->runs >= LEAST_DECIDING_RUNS && options->runs <= MOST_DECIDING_RUNS) ||
	       failure(err, "--runs: expected %d to %d, not \"%s\"", LEAST_DECIDING_RUNS, MOST_DECIDING_RUNS, text);
}

static bool take_option(int code, const char *word, struct options *options, struct xt_error *err)
{
	switch (code) {
	case 'g':
		return parse_goal(optarg, options, err);
	case 'r':
		return parse_runs(optarg, options, err);
	case 't':
		return (parse_duration(optarg, &options->timeout_ms) && options->timeout_ms > 0) ||
		       failure(err, "--timeout: expected a time such as 30s or 500ms, not \"%s\"", optarg);
	case 'j':
		return options->json = true;
	case 'q':
		return options->quiet = true;
	case 'h':
		return options->help = true;
	case 'v':
		return options->version = true;
	case ':':
		return failure(err, "%s needs a value", word);
	default:
		return failure(err, "unknown option %s; try --help", word);
	}
}

static bool parse_options(int argc, char **argv, struct options *options, struct xt_error *err)
{
	static const struct option known[] = {
		{ "goal", required_argument, NULL, 'g' },    { "runs", required_argument, NULL, 'r' },
		{ "timeout", required_argument, NULL, 't' }, { "json", no_argument, NULL, 'j' },
		{ "quiet", no_argument, NULL, 'q' },         { "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },       { 0 },
	};

	*options = (struct options){ .goals = { true, true }, .runs = LEAST_DECIDING_RUNS };
	for (int word = optind, code; (code = getopt_long(argc, argv, "+:qhv", known, NULL)) != -1; word = optind)
		if (!take_option(code, argv[word], options, err))
			return false;
	options->command = argv + optind;
	return *options->command || options->help || options->version || failure(err, "no program to run; try --help");
}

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
		fprintf(stderr, "xtrack_tune: %s, round %zu of %zu\n", step->stage, step->round, step->round_count);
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

static int complain(const struct xt_error *err, int status)
{
	fputs("xtrack_tune: ", stderr);
	put_escaped(stderr, err->text);
	fputc('\n', stderr);
	return status;
}

static int explain_failure(struct runner *runner, const struct search *search, const struct xt_error *err)
{
	if (runner->exec_errno)
		return complain(err, runner->exec_errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
	if (search->candidates.items[0].verdict != VERDICT_FAILED)
		return complain(err, EXIT_TROUBLE);
	complain(err, EXIT_PROGRAM_FAILS);
	for (char *rest = runner->last_errors; rest && *rest; fputc('\n', stderr)) {
		fputs("  | ", stderr);
		put_escaped(stderr, strsep(&rest, "\n"));
	}
	return EXIT_PROGRAM_FAILS;
}

static int finish_output(void)
{
	struct xt_error err;

	if (fflush(stdout) == 0 && !ferror(stdout))
		return EXIT_SUCCESS;
	error_set(&err, "standard output: %m");
	return complain(&err, EXIT_TROUBLE);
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
		status = finish_output();
	}
	candidates_destroy(&search.candidates);
	return status;
}

/* If a standard descriptor were closed, one of our pipes would take its number. */
static void fill_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

int main(int argc, char **argv)
{
	struct options options;
	struct xt_error err;

	fill_standard_descriptors();
	if (!parse_options(argc, argv, &options, &err))
		return complain(&err, EXIT_TROUBLE);
	if (options.help || options.version) {
		fputs(options.help ? usage : "xtrack_tune " XTRACK_VERSION "\n", stdout);
		return finish_output();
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
