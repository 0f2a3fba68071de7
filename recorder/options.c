#include "recorder/options.h"

#include <stdio.h>
#include <string.h>

#include "common/base/units.h"
#include "common/protocol/limits.h"
#include "recorder/log.h"

enum { DEFAULT_SAMPLE_BYTES = 512 << 10, SMALLEST_TRACE_BYTES = 10000 };

struct option;

/* `value` is NULL for an option that takes none, or whose value is optional and absent. */
typedef bool option_handler(struct options *options, const struct option *option, const char *value,
                            struct xt_error *err);

struct option {
	const char *short_name, *name;
	const char *value_name; /* in brackets if it is optional, and then only given after '=' */
	option_handler *handle;
	size_t operand;   /* the offset of a field, or an action */
	const char *help; /* NULL: not listed */
};

#define FIELD(name) offsetof(struct options, name)

static void *field_of(struct options *options, const struct option *option)
{
	return (char *)options + option->operand;
}

static bool set_flag(struct options *options, const struct option *option, const char *value UNUSED,
                     struct xt_error *err UNUSED)
{
	*(bool *)field_of(options, option) = true;
	return true;
}

static bool set_action(struct options *options, const struct option *option, const char *value UNUSED,
                       struct xt_error *err UNUSED)
{
	options->action = option->operand;
	return true;
}

static bool set_output(struct options *options, const struct option *option, const char *value, struct xt_error *err)
{
	options->output = value;
	return *value || failure(err, "%s needs a name", option->name);
}

static bool set_pid(struct options *options, const struct option *option, const char *value, struct xt_error *err)
{
	char *end;
	long pid = strtol(value, &end, 10);

	if (options->pid != 0 && options->pid != pid)
		return failure(err, "%s is given for both %d and %s; run one xtrack for each process", option->name,
		               options->pid, value);
	options->action = ACTION_ATTACH;
	options->pid = (pid_t)pid;
	return (*end == '\0' && pid > 0 && pid <= INT32_MAX) ||
	       failure(err, "%s: '%s' is not a process id", option->name, value);
}

static bool set_time(struct options *options, const struct option *option, const char *value, struct xt_error *err)
{
	uint64_t *ms = field_of(options, option);

	return (parse_duration(value, ms) && (*ms > 0 || ms == &options->delay_ms)) ||
	       failure(err, "%s: '%s' is not a duration such as 30s, 500ms, 10m or 2h", option->name, value);
}

static bool set_trace_size(struct options *options, const struct option *option, const char *value,
                           struct xt_error *err)
{
	return (parse_bytes(value, &options->max_trace_bytes) && options->max_trace_bytes >= SMALLEST_TRACE_BYTES) ||
	       failure(err, "%s: '%s' is not a size of at least 10K, such as 200M or 1GiB", option->name, value);
}

static bool set_sample(struct options *options, const struct option *option, const char *value, struct xt_error *err)
{
	options->sample_bytes = DEFAULT_SAMPLE_BYTES;
	return !value ||
	       (parse_bytes(value, &options->sample_bytes) && options->sample_bytes > 0 &&
	        options->sample_bytes <= LIMIT_SAMPLE_BYTES) ||
	       failure(err, "%s: '%s' is not a size from 1 to 1GiB, such as 512KiB", option->name, value);
}

static bool set_unwinder(struct options *options, const struct option *option, const char *value, struct xt_error *err)
{
	static const char *const names[] = { "cached", "libunwind", "verify" };

	for (size_t i = 0; i < LENGTH(names); i++) {
		if (strcmp(value, names[i]) == 0) {
			options->unwinder = i;
			return HAVE_CACHED_UNWINDER || i == UNWINDER_LIBUNWIND ||
			       failure(err, "%s %s: this build has only libunwind", option->name, value);
		}
	}
	return failure(err, "%s: '%s' is not cached, libunwind or verify", option->name, value);
}

static bool add_tunable(struct options *options, const struct option *option UNUSED, const char *value,
                        struct xt_error *err)
{
	return tunable_set_add(&options->tunables, value, err);
}

static bool accept_silently(struct options *options UNUSED, const struct option *option UNUSED,
                            const char *value UNUSED, struct xt_error *err UNUSED)
{
	return true;
}

static bool accept_with_remark(struct options *options, const struct option *option, const char *value UNUSED,
                               struct xt_error *err UNUSED)
{
	if (!options->quiet)
		log_info("%s has no effect: %s", option->name,
		         strcmp(option->name, "--asan") == 0
		                 ? "a program that is built with a sanitizer runs, but is not traced"
		                 : "xtrack redirects calls wherever a preload would miss them");
	return true;
}

static bool refuse_debug(struct options *options UNUSED, const struct option *option, const char *value UNUSED,
                         struct xt_error *err)
{
	return failure(
		err, "%s has no meaning here: children are followed, so run `xtrack gdb --args PROGRAM`, or attach gdb",
		option->name);
}

static const struct option table[] = {
	{ "-o", "--output", "NAME", set_output, 0, "write NAME.zst; %h is the host's name and %p the pid" },
	{ NULL, "--output-file", "NAME", set_output, 0, NULL },
	{ "-p", "--pid", "PID", set_pid, 0, "attach to a running process" },
	{ NULL, "--no-follow", NULL, set_flag, FIELD(no_follow), "leave child processes alone" },
	{ NULL, "--delay", "TIME", set_time, FIELD(delay_ms), "start recording after this long" },
	{ NULL, "--duration", "TIME", set_time, FIELD(duration_ms), "record for this long; the program runs on" },
	{ NULL, "--max-trace-size", "BYTES", set_trace_size, 0, "end the recording before the trace is this large" },
	{ NULL, "--sample", "[=BYTES]", set_sample, 0, "estimate from one allocation in every BYTES (512KiB)" },
	{ NULL, "--tunable", "NAME=VALUE", add_tunable, 0, "set a glibc tunable; can be repeated" },
	{ NULL, "--list-tunables", NULL, set_action, ACTION_LIST_TUNABLES, "list this glibc's tunables" },
	{ NULL, "--unwinder", "NAME", set_unwinder, 0,
	  "cached (the default), libunwind, or verify to compare the two" },
	{ "-r", "--raw", NULL, set_flag, FIELD(raw), "leave out symbols, to add them later with --interpret" },
	{ "-i", "--interpret", NULL, set_action, ACTION_INTERPRET, "followed by a trace: add symbols to it" },
	{ "-a", "--analyze", NULL, set_action, ACTION_ANALYZE, "followed by a trace: open it in xtrack_tui" },
	{ "-q", "--quiet", NULL, set_flag, FIELD(quiet), "print only errors" },
	{ "-h", "--help", NULL, set_action, ACTION_HELP, "show this help" },
	{ "-v", "--version", NULL, set_action, ACTION_VERSION, "show the version" },
	{ NULL, "--record-only", NULL, accept_silently, 0, NULL },
	{ NULL, "--use-inject", NULL, accept_with_remark, 0, NULL },
	{ NULL, "--asan", NULL, accept_with_remark, 0, NULL },
	{ "-d", "--debug", NULL, refuse_debug, 0, NULL },
	{ NULL, SERVE_OPTION, NULL, set_action, ACTION_SERVE, NULL },
};

/* Sets *value if it is part of the word. */
static const struct option *find_option(const char *word, const char **value)
{
	size_t length = strcspn(word, "=");

	for (const struct option *option = table; option < table + LENGTH(table); option++) {
		if (strlen(option->name) == length && strncmp(word, option->name, length) == 0) {
			*value = word[length] ? word + length + 1 : NULL;
			return option;
		}
		if (option->short_name && strncmp(word, option->short_name, 2) == 0 &&
		    (!word[2] || option->value_name)) {
			*value = word[2] ? word + 2 : NULL;
			return option;
		}
	}
	return NULL;
}

static bool check_words(const struct options *options, struct xt_error *err)
{
	bool needs_trace = options->action == ACTION_ANALYZE || options->action == ACTION_INTERPRET;

	if (options->action == ACTION_LAUNCH && !*options->words)
		return failure(err, "no program to run; see xtrack --help");
	if (options->action == ACTION_LAUNCH && options->sample_bytes && parse_bytes(*options->words, &(uint64_t){ 0 }))
		return failure(err, "'%s' would be the program to run; say --sample=%s", *options->words,
		               *options->words);
	if (needs_trace && !*options->words)
		return failure(err, "no trace to read; see xtrack --help");
	if ((options->action == ACTION_ATTACH || options->action == ACTION_SERVE) && *options->words)
		return failure(err, "'%s' is not an option, and there is a process to record already", *options->words);
	return true;
}

bool options_parse(struct options *options, char **words, struct xt_error *err)
{
	while (*words && (*words)[0] == '-' && options->action != ACTION_ANALYZE &&
	       options->action != ACTION_INTERPRET) {
		const char *word = *words++, *value = NULL;

		if (strcmp(word, "--") == 0)
			break;

		const struct option *option = find_option(word, &value);

		if (!option)
			return failure(err, "unknown option '%s'; see xtrack --help", word);
		if (value && !option->value_name)
			return failure(err, "%s takes no value", option->name);
		if (!value && option->value_name && option->value_name[0] != '[' && !(value = *words++))
			return failure(err, "%s needs a value: %s", word, option->value_name);
		if (!option->handle(options, option, value, err))
			return false;
	}
	options->words = words;
	return check_words(options, err);
}

void options_print_help(void)
{
	enum { HELP_COLUMN = 30 };

	puts("Usage: xtrack [OPTIONS] PROGRAM [ARGUMENTS...]\n"
	     "       xtrack [OPTIONS] --pid PID\n\n"
	     "Records every heap allocation of a program and its children, with call stacks, into one trace.\n"
	     "Read the trace with xtrack_print or xtrack_tui.\n");
	for (const struct option *option = table; option < table + LENGTH(table); option++) {
		const char *value = option->value_name ? option->value_name : "";

		if (!option->help)
			continue;

		int width = printf("  %2s%s %s%s%s", option->short_name ? option->short_name : "",
		                   option->short_name ? "," : " ", option->name, value[0] == '[' ? "" : " ", value);

		printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
	}
	puts("\nSizes are like 200M or 1GiB, and times like 500ms, 30s or 10m. See also: man xtrack");
}
