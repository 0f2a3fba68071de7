#include "recorder/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "recorder/log.h"
#include "recorder/sandbox_notes.h"
#include "recorder/status.h"

enum {
	RESERVED_DESCRIPTORS = 48,
	DESCRIPTORS_PER_PROCESS = 2,
	LOG_WAITING_AFTER_MS = 500,
	CHILDREN_EXIT_WAIT_MS = 1000, /* for the children of a program that was told to end */
	JOIN_WAIT_MS = 1000,     /* for a child that was forked but has not joined, where we are not its ancestor */
	IDLE_SLEEP_FACTOR = 300, /* an idle recorder sleeps this many times as long as it takes to look */
	MAX_SLEEP_US = 100000,
	MAX_CONNECTIONS_PER_ROUND = 32,
	PACKETS_PER_FILE = 4,
};

static bool kernel_trusts_counter(void)
{
	char name[32] = "";
	FILE *file = HAVE_STAMP_COUNTER
	                     ? fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re")
	                     : NULL;
	bool trusts = file && fgets(name, sizeof(name), file) && strcmp(name, STAMP_CLOCK_SOURCE "\n") == 0;

	if (file)
		fclose(file);
	return trusts;
}

static void prepare_process_table(struct supervisor *supervisor)
{
	const struct options *options = supervisor->options;
	struct rlimit files;

	getrlimit(RLIMIT_NOFILE, &files);
	supervisor->processes = (struct process_table){
		.recording = &supervisor->recording,
		.wakeup = &supervisor->wakeup,
		.state = options->delay_ms ? RECORDING_WAITS : RECORDING_ON,
		.started_ns = monotonic_ns(),
		.leak_check = options->leak_check,
		.max_with_descriptors = (MAX(files.rlim_cur, RESERVED_DESCRIPTORS) - RESERVED_DESCRIPTORS) / DESCRIPTORS_PER_PROCESS,
		.welcome = {
			.version = PROTOCOL_VERSION,
			.unwinder = HAVE_CACHED_UNWINDER ? options->unwinder : UNWINDER_LIBUNWIND,
			.recorder_tid = supervisor->wakeup.tid,
			.sample_bytes = options->sample_bytes,
			.launched_pid = supervisor->job.program,
			.adopter_pid = supervisor->job.program && !options->no_follow ? getpid() : 0,
			.follow = !options->no_follow,
			.native_only = options->native_only,
			.unpools = options->unpool,
			.use_counter = kernel_trusts_counter(),
			.ends_with_process = options->action == ACTION_SERVE,
		},
	};
	memcpy(supervisor->processes.welcome.address, supervisor->listener.address, ADDRESS_BYTES);
	log_debug("threads are ordered by %s",
	          supervisor->processes.welcome.use_counter ? "the TSC" : "a shared counter");
}

bool supervisor_open(struct supervisor *supervisor, const char *command, struct xt_error *err)
{
	const struct options *options = supervisor->options;
	struct recording *recording = &supervisor->recording;

	if (!wakeup_open(&supervisor->wakeup, err))
		return false;
	if (!wakeup_watch(&supervisor->wakeup, supervisor->listener.fd, &supervisor->listener))
		return failure(err, "cannot wait for events: %m");
	(options_rotate(options) ? recording_init_set : recording_init)(recording, supervisor->output.file.fd, command,
	                                                                options->sample_bytes, !options->raw);
	recording->control = supervisor->wakeup.control;
	recording->catalog.windowed = options->delay_ms > 0 || options->action == ACTION_ATTACH;
	if (options->max_trace_bytes)
		recording_limit_size(recording, options->max_trace_bytes);
	if (options->rotate_bytes)
		recording->full_bytes = MIN(recording->full_bytes, options->rotate_bytes / PACKETS_PER_FILE);
	if (!options->exact_order)
		tallier_init(&recording->tallier, options->recorder_threads);
	prepare_process_table(supervisor);
	if (trace_writer_error(recording->writer) != 0)
		return failure(err, "cannot write %s: %s", supervisor->output.path,
		               strerror(trace_writer_error(recording->writer)));
	return true;
}

static void reap_children(struct supervisor *supervisor)
{
	int status;

	for (pid_t pid; (pid = job_reap(&supervisor->job, &status));) {
		struct tracee *tracee = process_table_find(&supervisor->processes, pid);

		if (tracee) {
			tracee->has_died = tracee->has_wait_status = true;
			tracee->wait_status = status;
		}
	}
}

/* A process in another network namespace cannot reach the abstract socket, and asks for one with a path. */
static void answer_socket_requests(struct supervisor *supervisor)
{
	struct shared_control *control = supervisor->wakeup.control;
	uint32_t requests = control->socket_requests;

	if (requests == control->socket_answers)
		return;
	vec_for(stream, &supervisor->processes.streams)
		listener_add_path(&supervisor->listener, (*stream)->pid, &supervisor->wakeup);
	control->socket_answers = requests;
	futex_wake(&control->socket_answers);
}

/* Returns whether a connection is waiting. */
static bool read_events(struct supervisor *supervisor)
{
	struct epoll_event events[256];
	int count = epoll_wait(supervisor->wakeup.epoll_fd, events, LENGTH(events), 0);
	bool has_connections = false;

	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr == &supervisor->listener)
			has_connections = true;
		else
			((struct tracee *)events[i].data.ptr)->has_died = true;
	}
	answer_socket_requests(supervisor);
	job_update(&supervisor->job);
	/* Before reaping, so that a program that has died of the same signal does not count as left running. */
	supervisor->ends_recording |= supervisor->job.ends_recording;
	reap_children(supervisor);
	return has_connections;
}

/* Returns whether more may be waiting. */
static bool receive_connections(struct supervisor *supervisor)
{
	struct connection connection;
	int received = 0;

	for (; received < MAX_CONNECTIONS_PER_ROUND &&
	       listener_next(&supervisor->listener, &supervisor->wakeup, &connection);
	     received++)
		process_table_receive(&supervisor->processes, &connection);
	return received == MAX_CONNECTIONS_PER_ROUND;
}

static void apply_limits(struct supervisor *supervisor)
{
	const struct options *options = supervisor->options;
	struct recording *recording = &supervisor->recording;
	const char *reached = NULL;

	if (supervisor->processes.state == RECORDING_WAITS &&
	    recording->now_ms >= supervisor->attached_ms + options->delay_ms)
		process_table_set_state(&supervisor->processes, RECORDING_ON);
	if (options->duration_ms &&
	    recording_run_ms(recording) >= supervisor->attached_ms + options->delay_ms + options->duration_ms)
		reached = "--duration";
	if (recording_check_limit(recording))
		reached = "--max-trace-size";
	if (supervisor->job.is_out_of_cpu_time)
		reached = "xtrack's limit of CPU time";
	if (reached) {
		supervisor->reached_limit = reached;
		log_info("%s is reached; the recording ends, and the program runs on", reached);
		recording_note(recording, NOTE_INFO, "The recording ended at %s, while the program ran on.", reached);
	}
	supervisor->ends_recording |=
		reached || trace_writer_error(recording->writer) != 0 || supervisor->output.error != 0;
}

static bool all_have_ended(struct supervisor *supervisor)
{
	const struct job *job = &supervisor->job;
	struct process_table *processes = &supervisor->processes;
	uint64_t now_ms = recording_run_ms(&supervisor->recording);
	bool is_gone =
		job->program ? job->has_ended : processes->new_processes > 0 && process_table_is_exiting(processes);

	if (!is_gone)
		supervisor->first_ended_ms = now_ms;
	if (!job->program) {
		bool expects_child = processes->welcome.follow &&
		                     supervisor->wakeup.control->children_started >= processes->new_processes;

		/* An attached process has the time to die; a preloaded one waits for its trace. */
		return is_gone && (processes->tracees.count == 0 || processes->welcome.ends_with_process) &&
		       (!expects_child || now_ms - supervisor->first_ended_ms >= JOIN_WAIT_MS);
	}
	if (!is_gone || (processes->tracees.count == 0 && !job->has_descendants))
		return is_gone;
	if (job->was_ended_by_request) {
		supervisor->ends_recording = now_ms - supervisor->first_ended_ms >= CHILDREN_EXIT_WAIT_MS;
		return supervisor->ends_recording;
	}
	if (!supervisor->has_logged_waiting && now_ms - supervisor->first_ended_ms >= LOG_WAITING_AFTER_MS) {
		status_print_waiting(processes);
		supervisor->has_logged_waiting = true;
	}
	return false;
}

static uint64_t count_records(const struct process_table *processes)
{
	uint64_t count = 0;

	vec_for(stream, &processes->streams)
		count += (*stream)->record_count;
	return count;
}

static void sleep_until_needed(struct supervisor *supervisor, uint64_t round_started_ns, bool was_idle)
{
	uint64_t now_ns = monotonic_ns(), tick_us = TICK_MS * 1000;
	uint64_t sleep_us = tick_us - (now_ns - supervisor->processes.started_ns) / 1000 % tick_us;
	uint64_t idle_us = (now_ns - round_started_ns) / 1000 * IDLE_SLEEP_FACTOR;

	wakeup_sleep(&supervisor->wakeup,
	             was_idle ? MIN(sleep_us + idle_us / tick_us * tick_us, MAX_SLEEP_US) : sleep_us);
}

/* An earlier trace of that name gives way once there is something to put in its place. */
static void begin_output(struct supervisor *supervisor)
{
	if (supervisor->output.has_begun || supervisor->recording.catalog.threads.count == 0)
		return;
	trace_writer_sync(supervisor->recording.writer);
	output_begin(&supervisor->output);
	supervisor->could_not_begin = supervisor->output.error != 0;
	rotation_prune(&supervisor->rotation);
}

void supervisor_serve_once(struct supervisor *supervisor)
{
	answer_socket_requests(supervisor);
	process_table_drain(&supervisor->processes, true);
	while (receive_connections(supervisor))
		continue;
	process_table_release(&supervisor->processes);
}

static void record(struct supervisor *supervisor)
{
	enum { ROUNDS_BEFORE_IDLE = 20 };
	struct process_table *processes = &supervisor->processes;

	for (unsigned quiet_rounds = 0;;) {
		uint64_t started_ns = monotonic_ns(), records = count_records(processes);

		wakeup_arm(&supervisor->wakeup);

		/* Deaths come before hellos, so that processes that ran in turn never count as alive together. */
		bool has_connections = read_events(supervisor);

		process_table_drain(processes, has_connections);
		begin_output(supervisor);
		has_connections = has_connections && receive_connections(supervisor);
		apply_limits(supervisor);
		if (supervisor->ends_recording || all_have_ended(supervisor))
			return;
		process_table_release(processes);
		recording_maintain(&supervisor->recording);
		rotation_rotate_if_due(&supervisor->rotation, &supervisor->output, processes);
		quiet_rounds = count_records(processes) == records ? quiet_rounds + 1 : 0;
		if (!has_connections)
			sleep_until_needed(supervisor, started_ns, quiet_rounds > ROUNDS_BEFORE_IDLE);
	}
}

static void add_closing_notes(struct supervisor *supervisor)
{
	struct recording *recording = &supervisor->recording;
	uint32_t failed_joins = supervisor->wakeup.control->failed_joins;

	sandbox_notes_for_children(recording, !supervisor->ends_recording);
	if (failed_joins > 0 && !supervisor->ends_recording)
		recording_note(recording, supervisor->job.program ? NOTE_INCOMPLETE : NOTE_WARNING,
		               "%u %s not reach the recorder, for lack of free descriptors or from another "
		               "namespace. %s allocations are missing.",
		               failed_joins, failed_joins == 1 ? "process could" : "processes could",
		               failed_joins == 1 ? "Its" : "Their");
	if (recording->unwinder_differences > 0)
		recording_note(recording, NOTE_INCOMPLETE,
		               "The cached unwinder and libunwind differ on %" PRIu64 " stacks.",
		               recording->unwinder_differences);
	if (supervisor->processes.state == RECORDING_WAITS)
		recording_note(recording, NOTE_INCOMPLETE,
		               "The run ended before --delay had passed, so nothing was recorded.");
	supervisor->failed = recording->unwinder_differences > 0 ||
	                     (supervisor->options->unwinder == UNWINDER_VERIFY && recording->libunwind_failed);
}

static void complete_trace(struct supervisor *supervisor)
{
	struct connection connection;

	/* A last hello may still be in the queue. */
	while (!supervisor->ends_recording && listener_next(&supervisor->listener, &supervisor->wakeup, &connection))
		process_table_receive(&supervisor->processes, &connection);
	add_closing_notes(supervisor);
	supervisor->wakeup.control->has_closed_sockets = true;
	listener_close(&supervisor->listener);
	process_table_end_all(&supervisor->processes);
	begin_output(supervisor);

	bool is_empty = !supervisor->output.has_begun;
	struct recording_result result = recording_finish(&supervisor->recording);

	output_close(&supervisor->output);
	result.write_error = result.write_error ?: supervisor->output.error;
	if (is_empty) {
		if (supervisor->reached_limit)
			complain("no trace was written: %s was reached before the program had started",
			         supervisor->reached_limit);
		else
			complain("no trace was written: xtrack's library did not start in the program; XTRACK_DEBUG=1 "
			         "may "
			         "tell why");
		if (supervisor->output.held_data)
			complain("%s is still that of an earlier run", supervisor->output.path);
	} else if (supervisor->could_not_begin) {
		complain("cannot replace %s: %s. This run is not recorded, and the program was not disturbed.",
		         supervisor->output.path, strerror(supervisor->output.error));
	} else {
		status_print_end(supervisor_trace_name(supervisor), &result, supervisor->options->sample_bytes > 0,
		                 !supervisor->job.is_service && !supervisor->output.takes_stdout);
	}
	/* Only now may a process that is exiting go on, so that its shell's prompt comes after our messages. */
	process_table_close(&supervisor->processes);
	supervisor->failed |= !supervisor->job.program && (is_empty || result.write_error != 0);
}

void supervisor_run(struct supervisor *supervisor)
{
	struct job *job = &supervisor->job;

	job_start(job);
	recording_flush(&supervisor->recording);
	record(supervisor);
	complete_trace(supervisor);
	job_finish(job);
	if (job->program && !job->has_ended)
		log_info("the program ignores SIGINT, and runs on untraced as process %d", job->program);
}
