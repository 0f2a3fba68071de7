#include "recorder/process_table.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

#include "common/protocol/handshake.h"
#include "recorder/drain/merge.h"
#include "recorder/drain/module_allocators.h"
#include "recorder/log.h"
#include "recorder/obstacle_text.h"
#include "recorder/processes.h"

enum { PROCESSES_PER_SAMPLE_TICK = 4, SAMPLES_PER_RUN = 10000, MAX_SAMPLE_INTERVAL_MS = 1000 };
enum { NOTABLE_INHERITED_BYTES = 256 << 10 };
enum { MAX_POLLED_ON_CONNECT = 32 }; /* processes without a pidfd, so that dead ones do not overlap the new one */

void process_table_read_clock(struct process_table *table)
{
	table->recording->now_ms = (monotonic_ns() - table->started_ns) / 1000000;
}

struct tracee *process_table_find(const struct process_table *table, pid_t pid)
{
	vec_for(tracee, &table->tracees)
		if ((*tracee)->stream.pid == pid)
			return *tracee;
	return NULL;
}

static void merge(struct process_table *table)
{
	uint64_t start_ns = monotonic_ns();

	process_table_read_clock(table);
	merge_round(table->streams.items, table->streams.count, table->recording->now_ms);
	thread_count_update(&table->recording->tallier.threads, start_ns, monotonic_ns());
}

static void remove_process(struct process_table *table, struct tracee *tracee, enum ending ending)
{
	size_t index = 0;

	while (index < table->tracees.count && table->tracees.items[index] != tracee)
		index++;
	assert(index < table->tracees.count && table->streams.items[index] == &tracee->stream);
	table->tracees.items[index] = table->tracees.items[--table->tracees.count];
	table->streams.items[index] = table->streams.items[--table->streams.count];
	if (!tracee->has_ended)
		tracee_end(tracee, ending);
	tracee_close(tracee, table->wakeup);
}

static void report_corruption(struct process_table *table, struct tracee *tracee)
{
	if (tracee->stream.corruption && tracee->state != RECORDING_OVER)
		recording_note(
			table->recording, NOTE_INCOMPLETE,
			"Process %d was recorded only for the first %s: %s. It may have overwritten xtrack's memory.",
			tracee->stream.pid, format_duration(table->recording->now_ms).text, tracee->stream.corruption);
	/* Again in each round, since a process that believes it is recorded would wait for us. */
	if (tracee->stream.corruption)
		tracee_set_state(tracee, RECORDING_OVER);
}

static void enter_in_catalog(struct process_table *table, struct tracee *tracee, const char *command, bool is_exec)
{
	struct recording *recording = table->recording;
	struct process process = { .pid = tracee->stream.pid,
		                   .command = names_intern(&recording->catalog.names, command) };
	uint64_t parent_pid = 0;

	procfs_status_number(tracee->stream.pid, "PPid", &parent_pid);
	process.parent_pid = parent_pid;

	const struct tracee *parent = is_exec ? NULL : process_table_find(table, (pid_t)parent_pid);

	if (parent) {
		name_id parents_command = recording->catalog.processes.items[parent->stream.process].command;

		/* A child of an attached process does not know its command line. */
		process.command = process.command ? process.command : parents_command;
		if (process.command == parents_command)
			tracee->inherited_bytes = parent->inherited_bytes + process_stream_live_bytes(&parent->stream);
	}
	process.command = process.command ? process.command : recording->catalog.command;
	tracee->stream.process = recording_add_process(recording, process);
}

bool process_table_add(struct process_table *table, int socket, pid_t pid, const char *command, struct xt_error *err)
{
	struct tracee *predecessor = process_table_find(table, pid), *tracee = xcalloc(1, sizeof(*tracee));
	struct welcome welcome = table->welcome;
	bool is_exec = predecessor;

	if (predecessor) {
		merge(table);
		report_corruption(table, predecessor);
		remove_process(table, predecessor, ENDED_EXEC);
	}
	table->new_processes += !is_exec;
	welcome.generated_code_salt = hash_word(EMPTY_STACK_HASH, ++table->joins);

	int fds[] = { [WELCOME_FD_CONTROL] = table->wakeup->control_fd,
		      [WELCOME_FD_RINGS] = process_stream_open(&tracee->stream, table->recording, &welcome) };

	if (fds[WELCOME_FD_RINGS] < 0) {
		error_set(err, "no shared memory can be made for it: %m");
		process_stream_close(&tracee->stream);
		free(tracee);
		return false;
	}
	process_table_read_clock(table);
	tracee->stream.pid = pid;
	tracee->is_attached = table->is_attached;
	tracee_watch(tracee, table->wakeup, &table->budget, table->tracees.count < table->max_with_descriptors);
	tracee_set_state(tracee, table->state);
	enter_in_catalog(table, tracee, command, is_exec);
	vec_push(&table->tracees, tracee);
	vec_push(&table->streams, &tracee->stream);
	welcome.own_pid = pid;
	welcome.executable_has_allocator = pid == table->attaching_pid && executable_has_allocator(pid);
	welcome.sizes_frees = tracee->stream.older_frees.has_all_sizes =
		!welcome.sample_bytes &&
		(table->recording->catalog.windowed || tracee->inherited_bytes >= NOTABLE_INHERITED_BYTES);
	welcome.elapsed_ns = monotonic_ns() - table->started_ns + table->recording->part.start_ms * 1000000;

	/* If this fails the process has died, which is dealt with like any other death. */
	if (!handshake_send_welcome(socket, &welcome, fds))
		log_debug("process %d left before its welcome: %m", pid);
	close(fds[WELCOME_FD_RINGS]);
	log_debug("process %d joins%s: %s", pid, is_exec ? " after exec" : "", command);
	return true;
}

/* The user must match too: the pid may have passed to a new process since another user connected. */
static bool is_child_of_tracee(const struct process_table *table, const struct connection *connection)
{
	uint64_t parent, user;

	/* We are the parent if it is an orphan. */
	return procfs_status_number(connection->pid, "PPid", &parent) &&
	       ((pid_t)parent == getpid() || process_table_find(table, (pid_t)parent)) &&
	       procfs_status_number((pid_t)parent, "Uid", &user) && user == connection->user;
}

void process_table_receive(struct process_table *table, const struct connection *connection)
{
	const struct hello *hello = &connection->hello;
	struct tracee *sender = process_table_find(table, connection->pid);
	struct xt_error err;

	if (connection->withholds_token && !is_child_of_tracee(table, connection)) {
		log_debug("refused a connection from process %d", connection->pid);
		close(connection->socket);
		return;
	}
	if (hello->kind == HELLO_JOIN &&
	    !process_table_add(table, connection->socket, connection->pid, hello->text, &err))
		recording_note(table->recording, NOTE_INCOMPLETE, "%.200s is not recorded: %s.", hello->text, err.text);
	if (hello->kind == HELLO_UNTRACEABLE && hello->obstacle > OBSTACLE_NONE && hello->obstacle < OBSTACLE_COUNT) {
		recording_note(table->recording, NOTE_WARNING, "%.400s was not traced: it %s. %s.", hello->text,
		               obstacle_texts[hello->obstacle].cause, obstacle_texts[hello->obstacle].remedy);
		if (sender && hello->replaces_sender)
			sender->left_by_exec = true;
	}
	close(connection->socket);
}

/* Samples thin out in a long run, so that they take little of the trace, and among many processes. */
static bool is_time_to_sample(struct process_table *table)
{
	uint64_t now_ms = table->recording->now_ms;
	uint64_t interval_ms =
		MAX(now_ms / SAMPLES_PER_RUN, table->tracees.count / PROCESSES_PER_SAMPLE_TICK * TICK_MS);

	if (now_ms < table->next_sample_ms)
		return false;
	table->next_sample_ms = (now_ms + MIN(interval_ms, MAX_SAMPLE_INTERVAL_MS)) / TICK_MS * TICK_MS + TICK_MS;
	return true;
}

void process_table_drain(struct process_table *table, bool expects_new_process)
{
	struct recording *recording = table->recording;

	process_table_read_clock(table);

	bool is_new_tick = recording->now_ms / TICK_MS != table->announced_tick, samples = is_time_to_sample(table);
	bool polls_all = samples || (expects_new_process && table->tracees.count <= MAX_POLLED_ON_CONNECT);

	/* What is found here happened before the round, so the round sees the records that came before it. */
	vec_for(entry, &table->tracees) {
		struct tracee *tracee = *entry;

		if (tracee->pidfd < 0 && (polls_all || tracee->stream.announced_exit))
			tracee->has_died |= process_has_died(tracee->stream.pid);
		if (tracee->is_attached)
			tracee_notice_exec(tracee);
		tracee->has_wrong_state = atomic_load(&tracee->stream.header->state) != tracee->state;
		if (is_new_tick)
			tracee_set_state(tracee, tracee->state);
	}
	table->announced_tick = recording->now_ms / TICK_MS;
	merge(table);
	for (size_t index = table->tracees.count; index-- > 0;) {
		struct tracee *tracee = table->tracees.items[index];

		if (tracee->has_wrong_state && !tracee->stream.stopped)
			process_stream_reject(&tracee->stream, "it left the recording by itself");
		report_corruption(table, tracee);
		if (tracee->has_died || tracee->stream.stopped) {
			remove_process(table, tracee, tracee->stream.stopped ? ENDED_DETACHED : ENDED_UNKNOWN);
		} else if (tracee->stream.announced_exit) {
			tracee_sample(tracee, true);
			leak_check_at_end(&table->leak_check, &tracee->leak_check, &tracee->stream, tracee->rss_bytes);
		} else if (samples && table->state == RECORDING_ON) {
			merge_release(&tracee->stream);
			tracee_sample(tracee, false);
			if (!tracee->left_by_exec && !tracee->has_lost_rings)
				leak_check_if_due(&table->leak_check, &tracee->leak_check, &tracee->stream);
		}
	}
	if (table->state == RECORDING_ON && (samples || process_table_is_exiting(table)))
		pss_watch_update(&table->pss, table->tracees.items, table->tracees.count);
}

void process_table_release(struct process_table *table)
{
	vec_for(stream, &table->streams)
		merge_release(*stream);
	atomic_store(&table->wakeup->control->checks_leaks, 0);
}

void process_table_set_state(struct process_table *table, enum recording_state state)
{
	table->state = state;
	vec_for(tracee, &table->tracees)
		if ((*tracee)->state != RECORDING_OVER)
			tracee_set_state(*tracee, state);
}

bool process_table_is_exiting(const struct process_table *table)
{
	vec_for(stream, &table->streams)
		if (!(*stream)->announced_exit)
			return false;
	return true;
}

static void observe_peak_pss(struct process_table *table)
{
	if (table->pss.peak_bytes > 0)
		vec_push(&table->recording->catalog.observations,
		         (struct observation){ OBSERVED_PEAK_PSS, .bytes = table->pss.peak_bytes });
}

void process_table_end_file(struct process_table *table, uint64_t shift_ms)
{
	vec_for(tracee, &table->tracees)
		tracee_end_file(*tracee);
	observe_peak_pss(table);
	table->pss = (struct pss_watch){ .paid_ns = table->pss.paid_ns };
	table->budget.running_paid_us -= MIN(table->budget.running_paid_us, shift_ms * 1000);
	table->budget.ending_paid_us -= MIN(table->budget.ending_paid_us, shift_ms * 1000);
	table->leak_check.spent_ms = table->next_sample_ms = 0;
	table->started_ns += shift_ms * 1000000;
}

void process_table_end_all(struct process_table *table)
{
	merge(table);
	vec_for(entry, &table->tracees) {
		struct tracee *tracee = *entry;

		report_corruption(table, tracee);
		if (!tracee->left_by_exec && !tracee->has_lost_rings && table->state == RECORDING_ON)
			leak_check_at_end(&table->leak_check, &tracee->leak_check, &tracee->stream, tracee->rss_bytes);
		/* A process that is exiting is held back until the trace is whole. Any other must not wait for that. */
		if (!tracee->stream.announced_exit) {
			tracee_set_state(tracee, RECORDING_OVER);
			merge_release(&tracee->stream);
		}
		tracee_sample(tracee, true);
		tracee_end(tracee, tracee->stream.announced_exit ? ENDED_UNKNOWN : ENDED_DETACHED);
	}
	observe_peak_pss(table);
}

void process_table_close(struct process_table *table)
{
	while (table->tracees.count > 0)
		remove_process(table, *vec_last(&table->tracees), ENDED_DETACHED);
	vec_free(&table->tracees);
	vec_free(&table->streams);
}
