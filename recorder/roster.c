#include "recorder/roster.h"

#include <string.h>
#include <unistd.h>

#include "common/protocol/rendezvous.h"
#include "recorder/drain/merge.h"
#include "recorder/obstacle_text.h"
#include "recorder/processes.h"
#include "recorder/say.h"

enum { PROCESSES_PER_SAMPLE_TICK = 4, SAMPLES_PER_RUN = 10000, MAX_SAMPLE_INTERVAL_MS = 1000 };
enum { MAX_POLLED_FOR_NEWCOMER = 32 }; /* processes without a pidfd, so that the dead do not count beside it */

void roster_read_clock(struct roster *roster)
{
	roster->recording->now_ms = (monotonic_ns() - roster->started_ns) / 1000000;
}

struct tracee *roster_find(const struct roster *roster, pid_t pid)
{
	vec_for(tracee, &roster->tracees)
		if ((*tracee)->source.pid == pid)
			return *tracee;
	return NULL;
}

static void merge(struct roster *roster)
{
	roster_read_clock(roster);
	merge_round(roster->sources.items, roster->sources.count, roster->recording->now_ms);
}

static void see_off(struct roster *roster, struct tracee *tracee, enum ending ending)
{
	size_t index = 0;

	while (roster->tracees.items[index] != tracee)
		index++;
	roster->tracees.items[index] = roster->tracees.items[--roster->tracees.count];
	roster->sources.items[index] = roster->sources.items[--roster->sources.count];
	if (!tracee->has_ended)
		tracee_end(tracee, ending);
	tracee_close(tracee);
}

static void report_corruption(struct roster *roster, struct tracee *tracee)
{
	if (tracee->source.corruption && tracee->state != RECORDING_OVER)
		recording_note(
			roster->recording, NOTE_INCOMPLETE,
			"Process %d was recorded only for the first %s: %s. It may have overwritten xtrack's memory.",
			tracee->source.pid, format_duration(roster->recording->now_ms).text, tracee->source.corruption);
	/* Again in each round, since a process that takes itself for recorded would wait for us. */
	if (tracee->source.corruption)
		tracee_set_state(tracee, RECORDING_OVER);
}

static void enter_in_catalog(struct roster *roster, struct tracee *tracee, const char *command, bool is_exec)
{
	struct recording *recording = roster->recording;
	struct process process = { .pid = tracee->source.pid,
		                   .command = names_intern(&recording->catalog.names, command) };
	uint64_t parent_pid = 0;

	procfs_status_number(tracee->source.pid, "PPid", &parent_pid);
	process.parent_pid = parent_pid;

	const struct tracee *parent = is_exec ? NULL : roster_find(roster, (pid_t)parent_pid);

	if (parent) {
		name_id parents_command = recording->catalog.processes.items[parent->source.process].command;

		/* A child of an attached process does not know its command line. */
		process.command = process.command ? process.command : parents_command;
		if (process.command == parents_command)
			tracee->inherited_bytes = parent->inherited_bytes + source_live_bytes(&parent->source);
	}
	process.command = process.command ? process.command : recording->catalog.command;
	tracee->source.process = recording_add_process(recording, process);
}

bool roster_admit(struct roster *roster, int socket, pid_t pid, const char *command, struct xt_error *err)
{
	struct tracee *predecessor = roster_find(roster, pid), *tracee = xcalloc(1, sizeof(*tracee));
	struct welcome welcome = roster->welcome;
	bool is_exec = predecessor;

	if (predecessor) {
		merge(roster);
		report_corruption(roster, predecessor);
		see_off(roster, predecessor, ENDED_EXEC);
	}
	roster->newcomers += !is_exec;

	int fds[] = { [WELCOME_FD_BOARD] = roster->bell->board_fd,
		      [WELCOME_FD_RINGS] = source_open(&tracee->source, roster->recording, &welcome) };

	if (fds[WELCOME_FD_RINGS] < 0) {
		error_set(err, "no shared memory can be made for it: %m");
		source_close(&tracee->source);
		free(tracee);
		return false;
	}
	roster_read_clock(roster);
	tracee->source.pid = pid;
	tracee_watch(tracee, roster->bell, &roster->budget, roster->tracees.count < roster->max_with_descriptors);
	tracee_set_state(tracee, roster->state);
	enter_in_catalog(roster, tracee, command, is_exec);
	vec_push(&roster->tracees, tracee);
	vec_push(&roster->sources, &tracee->source);
	welcome.own_pid = pid;
	welcome.elapsed_ns = monotonic_ns() - roster->started_ns;

	/* If this fails the process has died, which is dealt with like any other death. */
	if (!rendezvous_send_welcome(socket, &welcome, fds))
		say_debug("process %d left before its welcome: %m", pid);
	close(fds[WELCOME_FD_RINGS]);
	say_debug("process %d joins%s: %s", pid, is_exec ? " after exec" : "", command);
	return true;
}

/* The user must match too: the pid may have passed to a new process since a stranger connected. */
static bool is_child_of_tracee(const struct roster *roster, const struct visitor *visitor)
{
	uint64_t parent, user;

	/* An orphan has come to us. */
	return procfs_status_number(visitor->pid, "PPid", &parent) &&
	       ((pid_t)parent == getpid() || roster_find(roster, (pid_t)parent)) &&
	       procfs_status_number((pid_t)parent, "Uid", &user) && user == visitor->user;
}

void roster_receive(struct roster *roster, const struct visitor *visitor)
{
	const struct hello *hello = &visitor->hello;
	struct tracee *sender = roster_find(roster, visitor->pid);
	struct xt_error err;

	if (visitor->withholds_token && !is_child_of_tracee(roster, visitor)) {
		say_debug("refused a connection from process %d", visitor->pid);
		close(visitor->socket);
		return;
	}
	if (hello->kind == HELLO_JOIN && !roster_admit(roster, visitor->socket, visitor->pid, hello->text, &err))
		recording_note(roster->recording, NOTE_INCOMPLETE, "%.200s is not recorded: %s.", hello->text,
		               err.text);
	if (hello->kind == HELLO_UNTRACEABLE && hello->obstacle > OBSTACLE_NONE && hello->obstacle < OBSTACLE_COUNT) {
		recording_note(roster->recording, NOTE_WARNING, "%.400s was not traced: it %s. %s.", hello->text,
		               obstacle_cause(hello->obstacle), obstacle_remedy(hello->obstacle));
		if (sender && hello->replaces_sender)
			sender->left_by_exec = true;
	}
	close(visitor->socket);
}

/* Samples thin out in a long run, so that they take little of the trace, and among many processes. */
static bool is_time_to_sample(struct roster *roster)
{
	uint64_t now_ms = roster->recording->now_ms;
	uint64_t interval_ms =
		MAX(now_ms / SAMPLES_PER_RUN, roster->tracees.count / PROCESSES_PER_SAMPLE_TICK * TICK_MS);

	if (now_ms < roster->next_sample_ms)
		return false;
	roster->next_sample_ms = (now_ms + MIN(interval_ms, MAX_SAMPLE_INTERVAL_MS)) / TICK_MS * TICK_MS + TICK_MS;
	return true;
}

void roster_drain(struct roster *roster, bool expects_newcomer)
{
	struct recording *recording = roster->recording;

	roster_read_clock(roster);

	bool is_new_tick = recording->now_ms / TICK_MS != roster->announced_tick, samples = is_time_to_sample(roster);
	bool polls_all = samples || (expects_newcomer && roster->tracees.count <= MAX_POLLED_FOR_NEWCOMER);

	/* What is found here happened before the round, so the round sees the records that came before it. */
	vec_for(entry, &roster->tracees) {
		struct tracee *tracee = *entry;

		if (tracee->pidfd < 0 && (polls_all || tracee->source.announced_exit))
			tracee->has_died |= process_has_died(tracee->source.pid);
		tracee->has_wrong_state = atomic_load(&tracee->source.header->state) != tracee->state;
		if (is_new_tick)
			tracee_set_state(tracee, tracee->state);
	}
	roster->announced_tick = recording->now_ms / TICK_MS;
	merge(roster);
	for (size_t index = roster->tracees.count; index-- > 0;) {
		struct tracee *tracee = roster->tracees.items[index];

		if (tracee->has_wrong_state && !tracee->source.stopped)
			source_reject(&tracee->source, "it left the recording by itself");
		report_corruption(roster, tracee);
		if (tracee->has_died || tracee->source.stopped) {
			see_off(roster, tracee, tracee->source.stopped ? ENDED_DETACHED : ENDED_UNKNOWN);
		} else if (tracee->source.announced_exit) {
			tracee_sample(tracee, true);
		} else if (samples && roster->state == RECORDING_ON) {
			merge_release(&tracee->source);
			tracee_sample(tracee, false);
		}
	}
}

void roster_release(struct roster *roster)
{
	vec_for(source, &roster->sources)
		merge_release(*source);
}

void roster_set_state(struct roster *roster, enum recording_state state)
{
	roster->state = state;
	vec_for(tracee, &roster->tracees)
		if ((*tracee)->state != RECORDING_OVER)
			tracee_set_state(*tracee, state);
}

bool roster_is_exiting(const struct roster *roster)
{
	vec_for(source, &roster->sources)
		if (!(*source)->announced_exit)
			return false;
	return true;
}

void roster_end_all(struct roster *roster)
{
	merge(roster);
	vec_for(entry, &roster->tracees) {
		struct tracee *tracee = *entry;

		report_corruption(roster, tracee);
		/* A process that is exiting is held back until the trace is whole. Any other must not wait for that. */
		if (!tracee->source.announced_exit) {
			tracee_set_state(tracee, RECORDING_OVER);
			merge_release(&tracee->source);
		}
		tracee_sample(tracee, true);
		tracee_end(tracee, tracee->source.announced_exit ? ENDED_UNKNOWN : ENDED_DETACHED);
	}
}

void roster_close(struct roster *roster)
{
	while (roster->tracees.count > 0)
		see_off(roster, *vec_last(&roster->tracees), ENDED_DETACHED);
	vec_free(&roster->tracees);
	vec_free(&roster->sources);
}
