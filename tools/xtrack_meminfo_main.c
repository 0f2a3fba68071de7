/* xtrack_meminfo: the resident memory of a running process, per library and per mapping. */
#include "common/base/complain.h"
#include "common/base/flags.h"
#include "tools/meminfo/output.h"

enum { STATUS_OK, STATUS_UNREADABLE, STATUS_USAGE };

struct options {
	struct meminfo info;
	word_list pids;
	bool json, help, version;
};

static bool parse_filter(const char *text, void *field)
{
	*(const char **)field = text;
	return true;
}

static bool set_true(const char *text UNUSED, void *field)
{
	return *(bool *)field = true;
}

static const struct flag_type filter_type = { VALUE_REQUIRED, parse_filter, NULL };
static const struct flag_type about_type = { VALUE_ENDS_FLAGS, set_true, NULL };

#define FIELD(name) offsetof(struct options, name)

static const struct flag flags[] = {
	{ "pid", 0, &flag_list, FIELD(pids), "PID", NULL },
	{ "mappings", 'm', &flag_switch, FIELD(info.by_mapping), NULL,
	  "one line per mapping, with its range, permissions and offset" },
	{ "filter", 'f', &filter_type, FIELD(info.filter), "TEXT",
	  "only the libraries or mappings whose name contains TEXT" },
	{ "json", 0, &flag_switch, FIELD(json), NULL, "print JSON" },
	{ "help", 'h', &about_type, FIELD(help), NULL, "print this help" },
	{ "version", 'v', &about_type, FIELD(version), NULL, "print the version" },
};

static void print_help(const struct flag_group *group)
{
	puts("Usage: xtrack_meminfo [OPTIONS] PID [PID]\n"
	     "Shows a running process's memory per library, in KiB, without stopping it. Two go side by side.");
	flags_print_help(stdout, group, 1);
	puts("\nColumns:\n"
	     "  not resident  mapped, but never touched or since dropped\n"
	     "  swapped       in swap\n"
	     "  exclusive     resident, and mapped by this process alone\n"
	     "  shared        resident, and mapped by others too; the RSS is exclusive + shared\n"
	     "  proportional  exclusive + this process's share of shared (the PSS)");
}

static bool take_pids(struct meminfo *info, const word_list *words, struct xt_error *err)
{
	if (words->count < 1 || words->count > MAX_PROCESSES)
		return failure(err, "expected one process id, or two");
	vec_for(word, words)
		if (!(info->processes[info->process_count++].pid = procfs_parse_pid(*word)))
			return failure(err, "'%s' is not a process id", *word);
	return true;
}

static int show(struct meminfo *info, bool as_json)
{
	struct xt_error err;
	size_t matches = 0;

	for (size_t i = 0; i < info->process_count; i++) {
		struct process_usage *process = &info->processes[i];

		if (!process_usage_read(process, process->pid, info->filter ? info->filter : "", &err)) {
			complain("%s", err.text);
			return STATUS_UNREADABLE;
		}
		matches += process->mappings.count;
	}
	if (matches == 0)
		complain("no mapping's name contains '%s'", info->filter);
	(as_json ? meminfo_print_json : meminfo_print_table)(stdout, info);
	return STATUS_OK;
}

int main(int argc, char **argv)
{
	struct options options = { 0 };
	const struct flag_group group = { "Options", flags, LENGTH(flags), &options };
	struct xt_error err;
	bool parsed = flags_parse(&group, 1, "pid", argc, argv, &err);
	int status = STATUS_OK;

	if (options.help) {
		print_help(&group);
	} else if (options.version) {
		puts("xtrack_meminfo " XTRACK_VERSION);
	} else if (parsed && take_pids(&options.info, &options.pids, &err)) {
		status = show(&options.info, options.json);
	} else {
		complain("%s; see xtrack_meminfo --help", err.text);
		status = STATUS_USAGE;
	}
	for (size_t i = 0; i < options.info.process_count; i++)
		process_usage_destroy(&options.info.processes[i]);
	vec_free(&options.pids);
	return finish_stdout() ? status : STATUS_UNREADABLE;
}
