#include "recorder/options.h"

#include <stdio.h>
#include <string.h>

#include "common/base/complain.h"
#include "common/base/flags.h"
#include "common/base/procfs.h"
#include "common/base/units.h"
#include "common/protocol/limits.h"
#include "recorder/tally/thread_count.h"

enum { DEFAULT_SAMPLE_BYTES = 512 << 10, SMALLEST_TRACE_BYTES = 10000 };

/* The options, and the flags that are dealt with once all have been read. */
struct command_line {
	struct options options;
	word_list tunables;
	bool debug, asan, use_inject, record_only;
};

#define ACTION_TYPE(name, value, chosen)                                                                               \
	static bool choose_##name(const char *text UNUSED, void *field)                                                \
	{                                                                                                              \
		*(enum action *)field = chosen;                                                                        \
		return true;                                                                                           \
	}                                                                                                              \
	static const struct flag_type name##_type = { value, choose_##name, NULL }

ACTION_TYPE(serve, VALUE_NONE, ACTION_SERVE);
ACTION_TYPE(analyze, VALUE_ENDS_FLAGS, ACTION_ANALYZE);
ACTION_TYPE(interpret, VALUE_ENDS_FLAGS, ACTION_INTERPRET);
ACTION_TYPE(list, VALUE_NONE, ACTION_LIST_TUNABLES);
ACTION_TYPE(help, VALUE_NONE, ACTION_HELP);
ACTION_TYPE(version, VALUE_NONE, ACTION_VERSION);

static bool parse_pid(const char *text, void *field)
{
	struct options *options = field;
	pid_t pid = procfs_parse_pid(text);

	options->action = ACTION_ATTACH;
	vec_for(earlier, &options->pids)
		if (*earlier == pid)
			return true;
	vec_push(&options->pids, pid);
	return pid != 0;
}

static bool parse_keep(const char *text, void *field)
{
	size_t count = 0;
	bool is_number = flag_count.parse(text, &count);

	*(uint64_t *)field = count;
	return is_number && count > 0 && count <= UINT32_MAX;
}

static bool parse_threads(const char *text, void *field)
{
	size_t count = 0;
	bool is_number = flag_count.parse(text, &count);

	*(unsigned *)field = count;
	return is_number && count > 0 && count <= MAX_RECORDER_THREADS;
}

static bool parse_delay(const char *text, void *field)
{
	return parse_duration(text, field);
}

static bool parse_trace_size(const char *text, void *field)
{
	return parse_bytes(text, field) && *(uint64_t *)field >= SMALLEST_TRACE_BYTES;
}

static bool parse_sample(const char *text, void *field)
{
	uint64_t *bytes = field;

	*bytes = DEFAULT_SAMPLE_BYTES;
	return !text || (parse_bytes(text, bytes) && *bytes > 0 && *bytes <= LIMIT_SAMPLE_BYTES);
}

static bool parse_unwinder(const char *text, void *field)
{
	static const char *const names[] = { "cached", "libunwind", "verify" };

	for (size_t i = 0; i < LENGTH(names); i++) {
		if (strcmp(text, names[i]) == 0) {
			*(enum unwinder *)field = i;
			return HAVE_CACHED_UNWINDER || i == UNWINDER_LIBUNWIND;
		}
	}
	return false;
}

static bool parse_leak_check(const char *text, void *field)
{
	struct leak_check_policy *policy = field;

	*policy = (struct leak_check_policy){ .mode = LEAK_CHECK_ALWAYS };
	return !text || (parse_duration(text, &policy->interval_ms) && policy->interval_ms > 0);
}

static bool parse_no_leak_check(const char *text UNUSED, void *field)
{
	*(struct leak_check_policy *)field = (struct leak_check_policy){ .mode = LEAK_CHECK_NEVER };
	return true;
}

static const struct flag_type leak_check_type = { VALUE_ATTACHED, parse_leak_check, "a time such as 30s, 10m or 2h" };
static const struct flag_type no_leak_check_type = { VALUE_NONE, parse_no_leak_check, NULL };
static const struct flag_type pid_type = { VALUE_REQUIRED, parse_pid, "the id of a process; repeat --pid for several" };
static const struct flag_type keep_type = { VALUE_REQUIRED, parse_keep, "a number of files, at least 1" };
static const struct flag_type threads_type = { VALUE_REQUIRED, parse_threads, "a number from 1 to 64" };
static const struct flag_type delay_type = { VALUE_REQUIRED, parse_delay, "a time such as 500ms, 30s, 10m or 2h" };
static const struct flag_type size_type = { VALUE_REQUIRED, parse_trace_size, "a size of at least 10K, such as 200M" };
static const struct flag_type sample_type = { VALUE_ATTACHED, parse_sample, "a size from 1 to 1GiB, such as 512KiB" };
static const struct flag_type unwinder_type = { VALUE_REQUIRED, parse_unwinder,
	                                        HAVE_CACHED_UNWINDER ? "cached, libunwind or verify"
	                                                             : "libunwind, which is all that this build has" };

#define FIELD(name) offsetof(struct command_line, name)
#define OPTION(name) FIELD(options.name)

static const struct flag flags[] = {
	{ "output", 'o', &flag_text, OPTION(output), "NAME", "write NAME.zst; %h is the host's name and %p the pid" },
	{ "pid", 'p', &pid_type, FIELD(options), "PID", "attach to a running process; can be repeated" },
	{ "tree", 0, &flag_switch, OPTION(tree), NULL, "and to the descendants that it has already" },
	{ "no-follow", 0, &flag_switch, OPTION(no_follow), NULL, "leave child processes alone" },
	{ "delay", 0, &delay_type, OPTION(delay_ms), "TIME", "start recording after this long" },
	{ "duration", 0, &flag_duration, OPTION(duration_ms), "TIME", "record for this long; the program runs on" },
	{ "max-trace-size", 0, &size_type, OPTION(max_trace_bytes), "BYTES",
	  "end the recording before the trace is this large" },
	{ "rotate-every", 0, &flag_duration, OPTION(rotate_ms), "TIME",
	  "write NAME.000001.zst and so on, each for this long" },
	{ "rotate-size", 0, &size_type, OPTION(rotate_bytes), "BYTES", "or until it is about this large" },
	{ "keep", 0, &keep_type, OPTION(keep), "N", "remove all but the newest N of those files" },
	{ "sample", 0, &sample_type, OPTION(sample_bytes), "BYTES",
	  "estimate from one allocation in every BYTES (512KiB)" },
	{ "leak-check", 0, &leak_check_type, OPTION(leak_check), "TIME",
	  "find lost blocks at any cost, and also every TIME" },
	{ "no-leak-check", 0, &no_leak_check_type, OPTION(leak_check), NULL, "not even at exit, where that is cheap" },
	{ "unpool", 0, &flag_switch, OPTION(unpool), NULL,
	  "turn off pools that hide blocks, as Python's and GLib's do" },
	{ "native-only", 0, &flag_switch, OPTION(native_only), NULL,
	  "show the interpreter's frames, not Python's lines" },
	{ "tunable", 0, &flag_list, FIELD(tunables), "NAME=VALUE", "set a glibc tunable; can be repeated" },
	{ "list-tunables", 0, &list_type, OPTION(action), NULL, "list this glibc's tunables" },
	{ "unwinder", 0, &unwinder_type, OPTION(unwinder), "NAME",
	  "cached (the default), libunwind, or verify to compare the two" },
	{ "recorder-threads", 0, &threads_type, OPTION(recorder_threads), "N", "use so many, whatever the load" },
	{ "exact-order", 0, &flag_switch, OPTION(exact_order), NULL,
	  "store every event in order, which is slower for busy threads" },
	{ "raw", 'r', &flag_switch, OPTION(raw), NULL, "leave out symbols, to add them later with --interpret" },
	{ "interpret", 'i', &interpret_type, OPTION(action), NULL, "followed by a trace: add symbols to it" },
	{ "analyze", 'a', &analyze_type, OPTION(action), NULL, "followed by a trace: open it in xtrack_tui" },
	{ "quiet", 'q', &flag_switch, OPTION(quiet), NULL, "print only errors" },
	{ "help", 'h', &help_type, OPTION(action), NULL, "show this help" },
	{ "version", 'v', &version_type, OPTION(action), NULL, "show the version" },
	{ &SERVE_OPTION[sizeof("--") - 1], 0, &serve_type, OPTION(action), NULL, NULL },
	/* heaptrack's, for scripts that were written for it. */
	{ "output-file", 0, &flag_text, OPTION(output), "NAME", NULL },
	{ "record-only", 0, &flag_switch, FIELD(record_only), NULL, NULL },
	{ "use-inject", 0, &flag_switch, FIELD(use_inject), NULL, NULL },
	{ "asan", 0, &flag_switch, FIELD(asan), NULL, NULL },
	{ "debug", 'd', &flag_switch, FIELD(debug), NULL, NULL },
};

static bool answer_heaptrack_flags(const struct command_line *line, struct xt_error *err)
{
	if (line->asan && !line->options.quiet)
		complain("--asan has no effect: a program that is built with a sanitizer runs, but is not traced");
	if (line->use_inject && !line->options.quiet)
		complain("--use-inject has no effect: xtrack redirects calls wherever a preload would miss them");
	return !line->debug || failure(err, "--debug has no meaning here: children are followed, so run "
	                                    "`xtrack gdb --args PROGRAM`, or attach gdb");
}

static bool check_words(const struct options *options, struct xt_error *err)
{
	bool needs_trace = options->action == ACTION_ANALYZE || options->action == ACTION_INTERPRET;

	if (options->action == ACTION_LAUNCH && !*options->words)
		return failure(err, "no program to run; see xtrack --help");
	if (options->action == ACTION_LAUNCH && strcmp(*options->words, "-") == 0 &&
	    strcmp(options->words[-1], "--") != 0)
		return failure(err, "unknown option -; see xtrack --help");
	if (options->action == ACTION_LAUNCH && options->sample_bytes && parse_bytes(*options->words, &(uint64_t){ 0 }))
		return failure(err, "'%s' would be the program to run; say --sample=%s", *options->words,
		               *options->words);
	if (options->leak_check.mode == LEAK_CHECK_ALWAYS && options->sample_bytes)
		return failure(err, "--leak-check must know every block, so it does not work with --sample");
	if (options->leak_check.mode == LEAK_CHECK_ALWAYS && *options->words &&
	    parse_duration(*options->words, &(uint64_t){ 0 }))
		return failure(err, "'%s' is not an option; say --leak-check=%s", *options->words, *options->words);
	if (options->tree && options->action != ACTION_ATTACH)
		return failure(err,
		               "--tree needs --pid; the children of a program that xtrack starts are followed anyway");
	if (options->exact_order && options->recorder_threads > 1)
		return failure(err,
		               "--exact-order is the work of one thread, so it does not go with --recorder-threads");
	if (options->keep && !options_rotate(options))
		return failure(err, "--keep needs --rotate-every or --rotate-size");
	if (options->max_trace_bytes && options_rotate(options))
		return failure(
			err,
			"--max-trace-size is for a single file; bound a rotating set with --rotate-size and --keep");
	if (options->unpool && (options->action == ACTION_ATTACH || options->action == ACTION_SERVE))
		return failure(err, "--unpool works only on a program that xtrack starts; start this one with "
		                    "PYTHONMALLOC=malloc or G_SLICE=always-malloc");
	if (needs_trace && !*options->words)
		return failure(err, "no trace to read; see xtrack --help");
	if ((options->action == ACTION_ATTACH || options->action == ACTION_SERVE) && *options->words)
		return failure(err, "'%s' is not an option, and there is a process to record already", *options->words);
	return true;
}

bool options_parse(struct options *options, char **argv, struct xt_error *err)
{
	struct command_line line = { .options = *options };
	struct xt_error cause;

	line.options.words =
		flags_parse_leading(&(struct flag_group){ NULL, flags, LENGTH(flags), &line }, 1, argv, &cause);
	*options = line.options;

	bool parsed = options->words || failure(err, "%s; see xtrack --help", cause.text);

	vec_for(tunable, &line.tunables)
		parsed = parsed && tunable_set_add(&options->tunables, *tunable, err);
	vec_free(&line.tunables);
	return parsed && answer_heaptrack_flags(&line, err) && check_words(options, err);
}

void options_print_help(void)
{
	puts("Usage: xtrack [OPTIONS] PROGRAM [ARGUMENTS...]\n"
	     "       xtrack [OPTIONS] --pid PID\n\n"
	     "Records every heap allocation of a program and its children, with call stacks, into one trace.\n"
	     "Read the trace with xtrack_print or xtrack_tui.");
	flags_print_help(stdout, &(struct flag_group){ "Options", flags, LENGTH(flags), NULL }, 1);
	puts("\nSizes are like 200M or 1GiB, and times like 500ms, 30s or 10m. See also: man xtrack");
}
