/* xtrack: records a program's heap allocations. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/install_paths.h"
#include "common/protocol/preload_env.h"
#include "common/tunables/listing.h"
#include "recorder/attach_all.h"
#include "recorder/group_signal_probe.h"
#include "recorder/launch.h"
#include "recorder/log.h"
#include "recorder/status.h"
#include "recorder/supervisor.h"
#include "recorder/trace_commands.h"

enum { LARGE_TABLE_BYTES = 3 << 20 };

static struct options options;
static struct supervisor supervisor = { .options = &options };
static struct inheritance inheritance;
static char *shim_path, *command;

/* The program comes first: it runs on, and still decides the exit status. */
static void give_up_for_lack_of_memory(void)
{
	static const char message[] = "xtrack: out of memory; the trace is cut short, and the program runs on\n";
	static atomic_flag is_giving_up = ATOMIC_FLAG_INIT;
	struct job *job = &supervisor.job;

	/* Several threads may run out at once. */
	if (atomic_flag_test_and_set(&is_giving_up))
		for (;;)
			pause();
	(void)!write(STDERR_FILENO, message, strlen(message));
	if (supervisor.wakeup.tid)
		supervisor.wakeup.control->alive = 0;
	shutdown(supervisor.listener.fd, SHUT_RDWR);
	launch_close_all_but(job->signal_fd, group_signal_probe_descriptor());
	job_finish(job);
	launch_end_like(job->has_ended ? job->wait_status : W_EXITCODE(EXIT_OWN_FAILURE, 0));
}

static int fail_with(const struct xt_error *err)
{
	complain("%s", err->text);
	return EXIT_OWN_FAILURE;
}

static bool take_over(struct xt_error *err)
{
	launch_take_over(&inheritance);
	/* Each further arena would take 64 MiB of address space, which counts under `ulimit -v`. */
	mallopt(M_ARENA_MAX, 1);
	/* So a large table grows without a copy, and what it frees goes back to the kernel. */
	mallopt(M_MMAP_THRESHOLD, LARGE_TABLE_BYTES);
	mallopt(M_TRIM_THRESHOLD, 2 * LARGE_TABLE_BYTES);
	return listener_open(&supervisor.listener, err);
}

static bool start_trace(const char *program, pid_t pid, struct xt_error *err)
{
	bool is_service = options.action == ACTION_SERVE;

	/* Signals still have their usual effect, since this may wait for a pipe's reader. */
	if (options_rotate(&options)
	            ? !rotation_create(&supervisor.rotation, &options, &supervisor.output, basename(program), pid, err)
	            : !output_create(&supervisor.output, options.output, basename(program), pid, is_service, err))
		return false;
	supervisor.job.is_service = is_service;
	if (job_open(&supervisor.job, &supervisor.wakeup, err) && supervisor_open(&supervisor, command, err))
		return true;
	output_close(&supervisor.output);
	return false;
}

static bool start_trace_of_running(pid_t pid, struct xt_error *err)
{
	AUTO_FREE char *name = procfs_read(pid, "comm", NULL);

	command = procfs_command_line(pid) ?: xstrdup("");
	if (name)
		name[strcspn(name, "\n")] = '\0';
	return start_trace(name ? name : "unknown", pid, err);
}

static int run_to_end(void)
{
	memory_on_exhaustion(give_up_for_lack_of_memory);
	launch_drop_descriptors();
	supervisor_run(&supervisor);
	if (supervisor.job.has_ended && !supervisor.failed)
		launch_end_like(supervisor.job.wait_status);
	return supervisor.failed ? EXIT_OWN_FAILURE : 0;
}

static char *join_words(char *const *words)
{
	buffer text = { 0 };

	for (; *words; words++) {
		buffer_bytes(&text, *words, strlen(*words));
		vec_push(&text, words[1] ? ' ' : '\0');
	}
	return (char *)text.items;
}

static int launch(void)
{
	struct xt_error err;
	struct launch program;
	int status = launch_check(&options, shim_path);

	if (status != 0)
		return status;
	command = join_words(options.words);
	supervisor.job.earlier_children = processes_children();
	if (!take_over(&err) ||
	    !launch_prepare(&program, &options, &inheritance, shim_path, supervisor.listener.address, &err))
		return fail_with(&err);
	supervisor.job.program = program.pid;
	if (!start_trace(options.words[0], program.pid, &err)) {
		launch_cancel(&program);
		return fail_with(&err);
	}
	group_signal_probe_start(program.pid, &supervisor.wakeup);
	status_print_start(supervisor_trace_name(&supervisor));
	if (supervisor.output.takes_stdout)
		log_info("the trace takes stdout, so the program's output goes to stderr");
	status = launch_start(&program, &supervisor.job, options.words[0], supervisor.output.takes_stdout);
	if (status != 0) {
		group_signal_probe_stop();
		output_close(&supervisor.output);
		return status;
	}
	return run_to_end();
}

static int attach(void)
{
	struct xt_error err;
	char tunables[sizeof(supervisor.processes.welcome.tunables)] = "";

	vec_for(pid, &options.pids) {
		if (kill(*pid, 0) != 0 && errno == ESRCH) {
			complain("cannot attach to process %d: no such process", *pid);
			return EXIT_OWN_FAILURE;
		}
	}
	if (!tunable_set_for_attach(&options.tunables, tunables, sizeof(tunables), &err) || !take_over(&err) ||
	    !start_trace_of_running(options.pids.items[0], &err))
		return fail_with(&err);
	if (attach_all(&supervisor, shim_path, tunables, &err))
		return run_to_end();
	listener_close(&supervisor.listener);
	output_close(&supervisor.output);
	return fail_with(&err);
}

static int serve(void)
{
	struct xt_error err;
	struct ucred program;
	char *text = xstrdup(getenv("XTRACK_OPTIONS") ?: "");
	static VEC(char *) words;

	vec_push(&words, "xtrack");
	for (char *word = strtok(text, " \t\n"); word; word = strtok(NULL, " \t\n"))
		vec_push(&words, word);
	vec_push(&words, NULL);
	options.output = getenv(OUTPUT_VARIABLE);
	if (!options_parse(&options, words.items, &err) || options.action != ACTION_SERVE ||
	    options.tunables.count > 0) {
		complain("not recording: XTRACK_OPTIONS: %s",
		         options.tunables.count > 0       ? "use XTRACK_TUNABLES for tunables"
		         : options.action != ACTION_SERVE ? "only options for recording belong here"
		                                          : err.text);
		return EXIT_OWN_FAILURE;
	}
	log_is_quiet = options.quiet;
	if (getsockopt(SERVE_SOCKET_FD, SOL_SOCKET, SO_PEERCRED, &program, &(socklen_t){ sizeof(program) }) != 0) {
		complain(SERVE_OPTION " is for xtrack's library alone");
		return EXIT_OWN_FAILURE;
	}
	fcntl(SERVE_SOCKET_FD, F_SETFD, FD_CLOEXEC);
	if (!take_over(&err) || !start_trace_of_running(program.pid, &err))
		return fail_with(&err);
	listener_adopt(&supervisor.listener, SERVE_SOCKET_FD, &supervisor.wakeup);
	status_print_start(supervisor_trace_name(&supervisor));
	status_close_pipe_after(program.pid);
	return run_to_end();
}

static int record(void)
{
	shim_path = installed_path("lib/xtrack/" SHIM_FILE_NAME);
	if (access(shim_path, R_OK) != 0) {
		complain("%s: %m; xtrack is not fully installed", shim_path);
		return EXIT_OWN_FAILURE;
	}
	if (options.tunables.count > 0) {
		AUTO_FREE char *list = tunable_set_merge(&options.tunables, NULL);

		log_info("setting %s", list);
	}
	return options.action == ACTION_ATTACH ? attach() : launch();
}

int main(int count UNUSED, char **arguments)
{
	struct xt_error err;

	setvbuf(stderr, NULL, _IOLBF, 0);
	if (!options_parse(&options, arguments, &err))
		return fail_with(&err);
	log_is_quiet = options.quiet;
	if (options.action == ACTION_LAUNCH && trace_commands_has_trace(options.words))
		options.action = ACTION_ANALYZE;
	switch (options.action) {
	case ACTION_HELP:
		options_print_help();
		return finish_stdout() ? 0 : EXIT_OWN_FAILURE;
	case ACTION_VERSION:
		puts("xtrack " XTRACK_VERSION);
		return finish_stdout() ? 0 : EXIT_OWN_FAILURE;
	case ACTION_LIST_TUNABLES:
		return tunables_print_listing(stdout, &err) ? 0 : fail_with(&err);
	case ACTION_ANALYZE:
		trace_commands_analyze(options.words, &err);
		return fail_with(&err);
	case ACTION_INTERPRET:
		trace_commands_interpret(options.words, &err);
		return fail_with(&err);
	case ACTION_SERVE:
		return serve();
	default:
		return record();
	}
}
