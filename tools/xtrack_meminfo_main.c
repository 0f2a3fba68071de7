/* xtrack_meminfo: the resident memory of a running process, per library and per mapping. */
#include <ctype.h>
#include <getopt.h>
#include <string.h>

#include "common/base/escape.h"
#include "tools/meminfo/output.h"

enum { STATUS_OK, STATUS_UNREADABLE, STATUS_USAGE };
enum { OPTION_JSON = 256 };

static const char usage_text[] =
	"Usage: xtrack_meminfo [OPTIONS] PID [PID]\n"
	"Shows a running process's memory per library, in KiB, without stopping it. Two go side by side.\n"
	"\n"
	"  -m, --mappings     one line per mapping, with its range, permissions and offset\n"
	"  -f, --filter TEXT  only the libraries or mappings whose name contains TEXT\n"
	"      --json         print JSON\n"
	"  -h, --help         print this help\n"
	"  -v, --version      print the version\n"
	"\n"
	"Columns:\n"
	"  not resident  mapped, but never touched or since dropped\n"
	"  swapped       in swap\n"
	"  exclusive     resident, and mapped by this process alone\n"
	"  shared        resident, and mapped by others too; the RSS is exclusive + shared\n"
	"  proportional  exclusive + this process's share of shared (the PSS)\n";

static const struct option options[] = {
	{ "mappings", no_argument, NULL, 'm' },     { "filter", required_argument, NULL, 'f' },
	{ "json", no_argument, NULL, OPTION_JSON }, { "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'v' },      { 0 },
};

static int complain(int status, const char *message)
{
	fputs("xtrack_meminfo: ", stderr);
	put_escaped(stderr, message);
	fputc('\n', stderr);
	if (status == STATUS_USAGE)
		fputs("Try 'xtrack_meminfo --help'.\n", stderr);
	return status;
}

/* In place of getopt's own message, which would not be escaped. */
static int refuse_option(int code, const char *last_word)
{
	struct xt_error err;

	if (code == ':')
		error_set(&err, "%s needs a value", last_word);
	else if (optopt == 0 || optopt == OPTION_JSON || strchr("mhv", optopt))
		error_set(&err, "unknown option %s", last_word);
	else
		error_set(&err, "unknown option -%c", optopt);
	return complain(STATUS_USAGE, err.text);
}

static int finish_output(void)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return STATUS_OK;
	perror("xtrack_meminfo: standard output");
	return STATUS_UNREADABLE;
}

static bool parse_pids(struct meminfo *info, int count, char **words, struct xt_error *err)
{
	if (count < 1 || count > MAX_PROCESSES)
		return failure(err, "expected one process id, or two");
	for (int i = 0; i < count; i++) {
		char *end;
		long long pid = strtoll(words[i], &end, 10);

		if (!isdigit((unsigned char)words[i][0]) || *end != '\0' || pid < 1 || pid > INT32_MAX)
			return failure(err, "'%s' is not a process id", words[i]);
		info->processes[info->process_count++].pid = (pid_t)pid;
	}
	return true;
}

static int show(struct meminfo *info, bool as_json)
{
	struct xt_error err;
	size_t matches = 0;

	for (size_t i = 0; i < info->process_count; i++) {
		struct process_usage *process = &info->processes[i];

		if (!process_usage_read(process, process->pid, info->filter ? info->filter : "", &err))
			return complain(STATUS_UNREADABLE, err.text);
		matches += process->mappings.count;
	}
	if (matches == 0) {
		error_set(&err, "no mapping's name contains '%s'", info->filter);
		complain(STATUS_OK, err.text);
	}
	(as_json ? meminfo_print_json : meminfo_print_table)(stdout, info);
	return finish_output();
}

int main(int argc, char **argv)
{
	struct meminfo info = { 0 };
	struct xt_error err;
	bool as_json = false;

	for (int option; (option = getopt_long(argc, argv, ":mf:hv", options, NULL)) != -1;) {
		switch (option) {
		case 'm':
			info.by_mapping = true;
			break;
		case 'f':
			info.filter = optarg;
			break;
		case OPTION_JSON:
			as_json = true;
			break;
		case 'h':
			fputs(usage_text, stdout);
			return finish_output();
		case 'v':
			puts("xtrack_meminfo " XTRACK_VERSION);
			return finish_output();
		default:
			return refuse_option(option, argv[optind - 1]);
		}
	}
	if (!parse_pids(&info, argc - optind, argv + optind, &err))
		return complain(STATUS_USAGE, err.text);

	int status = show(&info, as_json);

	for (size_t i = 0; i < info.process_count; i++)
		process_usage_destroy(&info.processes[i]);
	return status;
}
