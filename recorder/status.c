#include "recorder/status.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/escape.h"
#include "common/base/install_paths.h"
#include "common/base/safe_open.h"
#include "common/base/thread.h"
#include "recorder/log.h"
#include "recorder/processes.h"

static void print_command(const char *before, const char *command, const char *path)
{
	fprintf(stderr, "%s%s ", before, command);
	put_shell_word(stderr, path);
	fputc('\n', stderr);
}

void status_print_start(const char *path)
{
	if (log_is_quiet)
		return;
	fputs("xtrack output will be written to \"", stderr);
	put_escaped(stderr, path);
	fputs("\"\n", stderr);
	print_command("  watch it live: ", "xtrack_tui", path);
}

static void *close_pipe(void *process)
{
	enum { LOOK_INTERVAL_US = 200000, FINAL_MESSAGES_S = 1 };

	while (!process_has_died((pid_t)(intptr_t)process))
		usleep(LOOK_INTERVAL_US);
	sleep(FINAL_MESSAGES_S);
	redirect_to_null(STDERR_FILENO);
	return NULL;
}

void status_close_pipe_after(pid_t pid)
{
	struct stat status;
	pthread_t thread;

	if (fstat(STDERR_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
		return;
	if (thread_start(&thread, close_pipe, (void *)(intptr_t)pid))
		pthread_detach(thread);
}

void status_print_waiting(const struct process_table *processes)
{
	enum { MAX_LISTED = 10 };
	const struct catalog *catalog = &processes->recording->catalog;

	log_info("the program has ended; waiting for %s. Ctrl-C or SIGTERM ends the recording",
	         processes->streams.count ? "its children" : "children that are not traced");
	for (size_t i = 0; i < MIN(processes->streams.count, MAX_LISTED); i++) {
		const struct process *process = &catalog->processes.items[processes->streams.items[i]->process];

		log_info("  %u %.100s", process->pid, catalog_text(catalog, process->command));
	}
	if (processes->streams.count > MAX_LISTED)
		log_info("  and %zu more", processes->streams.count - MAX_LISTED);
}

/* In a process of its own, so that nothing that it does can change our exit status. */
static void print_summary(const char *path)
{
	AUTO_FREE char *program = installed_path("bin/xtrack_print");
	char *words[] = { program, "--summary", "--file", (char *)path, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	struct stat status;
	sigset_t none, interrupts;
	pid_t pid;

	/* Nor of a rotating set, which may be long to read. */
	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_mode & S_IXUSR)
		return;
	fputc('\n', stderr);
	sigemptyset(&none);
	sigfillset(&interrupts);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &interrupts);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
	if (posix_spawn(&pid, program, &files, &attributes, words, environ) == 0)
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
}

void status_print_end(const char *path, const struct recording_result *result, bool sampled, bool shows_summary)
{
	const struct costs *totals = &result->totals;

	if (result->lost_events > 0)
		complain("warning: %" PRIu64 " events were lost; unless a warning above gives the cause, "
		         "check ulimit -v and ulimit -f",
		         result->lost_events);
	if (result->write_error != 0)
		complain("cannot write %s: %s. The trace holds what came before, and the program was not disturbed.",
		         path,
		         result->write_error == ETIMEDOUT ? "it takes no more data" : strerror(result->write_error));
	if (log_is_quiet || result->write_error != 0)
		return;
	fprintf(stderr, "xtrack stats%s:\n", sampled ? " (estimated from samples)" : "");
	fprintf(stderr, "\tallocations:          \t%" PRId64 "\n", totals->allocations);
	fprintf(stderr, "\tleaked allocations:   \t%" PRId64 "\n", totals->leaked_allocations);
	if (sampled)
		fputs("\ttemporary allocations:\tunknown\n", stderr);
	else
		fprintf(stderr, "\ttemporary allocations:\t%" PRId64 "\n", totals->temporary);
	fprintf(stderr, "\tpeak heap memory:     \t%s\n", format_bytes(totals->peak_bytes).text);
	fprintf(stderr, "To see the report%s, run:\n",
	        totals->leaked_allocations ? ", which leaves out the runtimes' own blocks" : "");
	print_command("  ", "xtrack_print", path);
	if (shows_summary && isatty(STDERR_FILENO))
		print_summary(path);
}
