/* xtrack_tui: explores a finished or growing trace in the terminal. */
#include <stdio.h>
#include <unistd.h>

#include "analyzer/cli/report_flags.h"
#include "common/base/complain.h"
#include "common/base/escape.h"
#include "gui-tui/tui/app.h"

enum { STATUS_TROUBLE = 2 };

struct own_options {
	word_list source_folders;
	budget_list budgets;
	bool help, version;
};

static const struct flag own_flags[] = {
	{ "source-dir", 0, &flag_list, offsetof(struct own_options, source_folders), "DIR",
	  "look for source files under this folder (repeatable)" },
	{ "budget", 0, &flag_budget, offsetof(struct own_options, budgets), "METRIC=LIMIT",
	  "show a verdict on leaked=0, peak=+5%... (repeatable)" },
	{ "help", 'h', &flag_switch, offsetof(struct own_options, help), NULL, "show this help" },
	{ "version", 'v', &flag_switch, offsetof(struct own_options, version), NULL, "show the version" },
};

static int fail(const struct xt_error *err, const char *advice)
{
	complain("%s%s", err->text, advice);
	return STATUS_TROUBLE;
}

static int point_to_print(const struct report_options *options)
{
	fputs("xtrack_tui: this needs a terminal. For a report as text, run: xtrack_print", stderr);
	vec_for(trace, &options->traces) {
		fputc(' ', stderr);
		put_shell_word(stderr, *trace);
	}
	if (options->baseline) {
		fputs(" -d ", stderr);
		put_shell_word(stderr, options->baseline);
	}
	fputc('\n', stderr);
	return STATUS_TROUBLE;
}

static int print_about(const struct own_options *own, const struct flag_group *groups, size_t group_count)
{
	if (own->help) {
		puts("usage: xtrack_tui [OPTIONS] TRACE... [-d BASELINE]\n\n"
		     "Explores a trace of xtrack or heaptrack, and follows one that is still being recorded.\n"
		     "Digits and Tab switch views, ? lists the keys, and q quits.");
		flags_print_help(stdout, groups, group_count);
		puts("\nMETRIC is " METRIC_NAMES ".");
	} else {
		puts("xtrack_tui " XTRACK_VERSION);
	}
	return finish_stdout() ? 0 : STATUS_TROUBLE;
}

static int run(int argc, char **argv, struct report_options *options, struct own_options *own)
{
	const struct flag_group groups[] = { report_flags(options), { "Other", own_flags, LENGTH(own_flags), own } };
	struct xt_error err;
	bool parsed = flags_parse(groups, LENGTH(groups), "file", argc, argv, &err);

	options->budgets = own->budgets;
	if (parsed && (own->help || own->version))
		return print_about(own, groups, LENGTH(groups));
	if (!parsed || !report_options_check(options, &err))
		return fail(&err, "; see xtrack_tui --help");
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return point_to_print(options);
	return app_run(options, own->source_folders, &err) ? 0 : fail(&err, "");
}

int main(int argc, char **argv)
{
	struct report_options options = { 0 };
	struct own_options own = { 0 };
	int status = run(argc, argv, &options, &own);

	report_options_destroy(&options);
	vec_free(&own.source_folders);
	return status;
}
