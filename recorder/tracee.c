#include "recorder/tracee.h"

#include <assert.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/safe_open.h"
#include "common/base/units.h"
#include "common/protocol/limits.h"
#include "common/protocol/older_systems.h"
#include "recorder/drain/exec_events.h"
#include "recorder/drain/module_allocators.h"
#include "recorder/log.h"
#include "recorder/processes.h"
#include "recorder/sandbox_notes.h"

/* The start of Linux 6.15's struct pidfd_info, which older headers lack. */
struct exit_info {
	uint64_t mask, cgroup;
	uint32_t ids[11];
	int32_t wait_status;
};

#define GET_EXIT_INFO _IOWR(0xff, 11, struct exit_info)
enum { EXIT_INFO_MASK = 1 << 3 };

void tracee_watch(struct tracee *tracee, struct wakeup *wakeup, struct resident_budget *budget, bool keeps_descriptors)
{
	tracee->rss.pid = tracee->stream.pid;
	tracee->watch.budget = budget;
	tracee->pidfd = keeps_descriptors ? (int)syscall(SYS_pidfd_open, tracee->stream.pid, 0) : -1;
	if (tracee->pidfd >= 0 && !wakeup_watch(wakeup, tracee->pidfd, tracee)) {
		close(tracee->pidfd);
		tracee->pidfd = -1;
	}
}

void tracee_notice_exec(struct tracee *tracee)
{
	enum { MIN_INTERVAL_MS = 100, MAX_INTERVAL_MS = 1000, INTERVAL_PER_COST = 500 };
	const struct process_stream *stream = &tracee->stream;
	uint64_t now_ms = stream->recording->now_ms, started_ns = monotonic_ns();

	if (now_ms < tracee->next_exec_check_ms || stream->rings.count == 0 || stream->announced_exit)
		return;

	bool is_quiet = stream->record_count == tracee->records_at_exec_check;

	/* An exec that was not reported counts at the second look, since a preloaded shim would join again. */
	tracee->has_died |= tracee->has_lost_rings;
	/* Twice, since a death cuts the list of mappings short. */
	for (int look = 0; is_quiet && !tracee->has_lost_rings && !process_maps_rings(tracee->stream.pid); look++)
		tracee->has_lost_rings = look == 1;
	tracee->records_at_exec_check = stream->record_count;
	tracee->has_died |= tracee->has_lost_rings && exec_events_replace_process(stream);

	uint64_t interval_ms = (monotonic_ns() - started_ns) * INTERVAL_PER_COST / 1000000;

	tracee->next_exec_check_ms =
		now_ms + (tracee->has_lost_rings ? MAX_INTERVAL_MS / 2
	                                         : MIN(MAX(interval_ms, MIN_INTERVAL_MS), MAX_INTERVAL_MS));
}

void tracee_set_state(struct tracee *tracee, enum recording_state state)
{
	if (state != tracee->state || state == RECORDING_OVER)
		atomic_store(&tracee->stream.header->state, state);
	tracee->state = state;
	atomic_fetch_add(&tracee->stream.header->slow_path_epoch, 1);
}

static size_t next_blocks(const void *context, size_t *position, struct resident_block *blocks, size_t capacity)
{
	const struct process_stream *stream = context;
	const struct allocation_class *classes = stream->recording->sinks[LEDGER_HEAP].counter.classes.items;
	size_t count = 0;
	struct block *slots;

	for (size_t left;
	     count < capacity && (left = block_table_slots_from(&stream->blocks, *position, &slots)) > 0;) {
		const struct block *block = slots;

		for (; block < slots + left && count < capacity; block++)
			if (block->address != 0 && !(block->address & POOL_ADDRESS_BIT))
				blocks[count++] = (struct resident_block){
					block->address, classes[block->class_id].size, classes[block->class_id].stack,
					MIN(block_age_ms(block, stream->recording), UINT32_MAX)
				};
		*position += block - slots;
	}
	return count;
}

static void take_snapshot(struct tracee *tracee)
{
	struct process_stream *stream = &tracee->stream;
	struct catalog *catalog = &stream->recording->catalog;
	AUTO_FREE piece_list pieces = { 0 };
	AUTO_FREE VEC(struct address_range) mapped = { 0 };
	AUTO_FREE VEC(uint64_t) stack_addresses = { 0 };

	mapped_ranges_list(&stream->ranges, &pieces);
	vec_for(piece, &pieces)
		if (piece->mapping->class_id != NO_CLASS)
			vec_push(&mapped, (struct address_range){ piece->start, piece->end });
	vec_for(ring, &stream->rings)
		vec_push(&stack_addresses, (*ring)->stack_address);

	struct resident_subject subject = {
		.pid = stream->pid,
		.process = stream->process,
		.glibc_malloc = catalog->processes.items[stream->process].allocator == 0,
		.knows_all_blocks = !catalog->windowed && !stream->has_paused,
		.sample_bytes = catalog->sample_bytes,
		.inherited_bytes = tracee->inherited_bytes,
		.next_blocks = next_blocks,
		.context = stream,
		.mapped = mapped.items,
		.mapped_count = mapped.count,
		.tracer = stream->own_memory.items,
		.tracer_count = stream->own_memory.count,
		.stack_addresses = stack_addresses.items,
		.stack_address_count = stack_addresses.count,
	};

	resident_watch_take(&tracee->watch, &subject, stream->recording->now_ms, &catalog->names);
	tracee->records_at_snapshot = stream->record_count;
}

/* Servers name their workers by rewriting the command line. At the end it may only say that they are stopping. */
static void read_title(struct tracee *tracee, bool is_last)
{
	enum { FIRST_LOOK_MS = 50, MAX_TITLE_BYTES = 200 };
	struct recording *recording = tracee->stream.recording;
	const struct process *process = &recording->catalog.processes.items[tracee->stream.process];
	uint64_t age_ms = recording->now_ms - process->started_ms;

	if (is_last ? tracee->title != 0 : age_ms < MAX(2 * tracee->age_at_title_ms, FIRST_LOOK_MS))
		return;
	tracee->age_at_title_ms = age_ms;

	AUTO_FREE char *title = procfs_command_line(tracee->stream.pid);
	const char *command = catalog_text(&recording->catalog, process->command);
	size_t length = title ? strnlen(title, MAX_TITLE_BYTES) : 0;

	while (length > 0 && title[length - 1] == ' ')
		length--;
	if (length > 0 && strncmp(title, command, length) != 0 && process_maps_rings(tracee->stream.pid))
		tracee->title = names_intern_bytes(&recording->catalog.names, title, length);
}

/* Tells work that allocates nothing from idleness. When the readings run out, every other one goes. */
static void read_cpu_time(struct tracee *tracee, bool is_last)
{
	enum { FIRST_GAP_MS = 100, MAX_READINGS = 32 };
	observation_list *readings = &tracee->cpu_readings;
	struct observation now = { OBSERVED_CPU_TIME, tracee->stream.process,
		                   .cpu.time_ms = tracee->stream.recording->now_ms };
	uint64_t gap_ms = (uint64_t)FIRST_GAP_MS << tracee->cpu_gap_doublings;
	struct timespec used;
	clockid_t clock;

	if ((readings->count > 0 && !is_last && now.cpu.time_ms < vec_last(readings)->cpu.time_ms + gap_ms) ||
	    clock_getcpuclockid(tracee->stream.pid, &clock) != 0 || clock_gettime(clock, &used) != 0)
		return;
	if (readings->count == MAX_READINGS) {
		readings->count /= 2;
		tracee->cpu_gap_doublings++;
		for (size_t i = 0; i < readings->count; i++)
			readings->items[i] = readings->items[2 * i];
	}
	now.cpu.used_ms = (uint64_t)used.tv_sec * 1000 + (uint64_t)used.tv_nsec / 1000000;
	vec_push(readings, now);
}

static void add_observations(struct tracee *tracee)
{
	enum { MIN_CPU_READINGS = 8 };
	struct process_stream *stream = &tracee->stream;
	observation_list *observations = &stream->recording->catalog.observations;

	if (tracee->title)
		vec_push(observations, (struct observation){ OBSERVED_TITLE, stream->process, .name = tracee->title });
	for (size_t i = 0; tracee->cpu_readings.count >= MIN_CPU_READINGS && i < tracee->cpu_readings.count; i++)
		vec_push(observations, tracee->cpu_readings.items[i]);
	turnover_observe(&stream->older_frees, &stream->recording->sinks[LEDGER_HEAP].counter, stream->process,
	                 observations);
}

void tracee_sample(struct tracee *tracee, bool is_last)
{
	struct process_stream *stream = &tracee->stream;
	struct resident_sample sample = {
		.now_ms = stream->recording->now_ms,
		.heap_bytes = process_stream_live_bytes(stream),
		.active = stream->record_count != tracee->records_at_snapshot,
	};
	uint64_t high_water_bytes;

	if (tracee->has_last_snapshot || tracee->left_by_exec || tracee->has_lost_rings ||
	    exec_events_replace_process(stream))
		return;

	bool has_memory = rss_reader_read(&tracee->rss, &sample.rss_bytes);

	if (tracee->pidfd < 0)
		rss_reader_close(&tracee->rss);
	if (!has_memory)
		return;
	if (sample.rss_bytes != tracee->rss_bytes)
		samples_writer_add_rss(&stream->recording->samples, sample.now_ms, stream->process, sample.rss_bytes);
	generated_code_name(stream, false);
	read_title(tracee, is_last);
	read_cpu_time(tracee, is_last);
	tracee->rss_bytes = sample.rss_bytes;
	tracee->peak_rss_bytes = MAX(tracee->peak_rss_bytes, sample.rss_bytes);
	/* The kernel's mark catches a peak between samples, but covers the time before a window too. */
	if (is_last && !stream->recording->catalog.windowed && stream->recording->part.index == 0 &&
	    procfs_status_number(stream->pid, "VmHWM", &high_water_bytes))
		tracee->peak_rss_bytes = MAX(tracee->peak_rss_bytes, high_water_bytes);
	if (!stream->corruption &&
	    (is_last ? resident_watch_due_at_end(&tracee->watch, sample) : resident_watch_due(&tracee->watch, sample)))
		take_snapshot(tracee);
	tracee->has_last_snapshot = is_last;
}

/* Only a parent is told how a process ended, but the kernel shows it while it is a zombie and, if new enough, after. */
static bool find_wait_status(const struct tracee *tracee, int *status)
{
	struct exit_info info = { .mask = EXIT_INFO_MASK };

	*status = tracee->wait_status;
	if (tracee->has_wait_status)
		return true;
	if (tracee->stream.announced_exit) {
		*status = W_EXITCODE((uint8_t)tracee->stream.exit.status, 0);
		return true;
	}
	if (process_zombie_status(tracee->stream.pid, status))
		return true;
	if (tracee->pidfd < 0 || ioctl(tracee->pidfd, GET_EXIT_INFO, &info) != 0 || !(info.mask & EXIT_INFO_MASK))
		return false;
	*status = info.wait_status;
	return true;
}

static void note_unseen_exec(const struct tracee *tracee, const char *evidence)
{
	recording_note(tracee->stream.recording, NOTE_WARNING,
	               "A program was not traced: process %d %s. Start it under xtrack instead.", tracee->stream.pid,
	               evidence);
}

/* `has_successor` if the new program has joined the recording. */
static void account_for_exec(struct tracee *tracee, bool has_successor)
{
	bool is_reported = tracee->left_by_exec || exec_events_replace_process(&tracee->stream);

	exec_events_finish(&tracee->stream);
	if (tracee->has_lost_rings && !is_reported && !has_successor)
		note_unseen_exec(tracee, "called exec in a way that xtrack cannot follow after an attach");
	tracee->left_by_exec = is_reported || tracee->has_lost_rings;
}

static void count_lost_events(struct tracee *tracee, uint64_t lost)
{
	tracee->stream.recording->catalog.lost_events +=
		MIN(lost - MIN(lost, tracee->counted_lost_events), LIMIT_BLOCK_BYTES);
	tracee->counted_lost_events = lost;
}

void tracee_end_file(struct tracee *tracee)
{
	struct process_stream *stream = &tracee->stream;
	struct recording *recording = stream->recording;
	struct process *process = recording_edit_process(recording, stream->process);

	process->ending = ENDED_DETACHED;
	process->ended_ms = recording->now_ms;
	process->peak_rss_bytes = tracee->peak_rss_bytes;
	leak_check_end_file(&tracee->leak_check, stream);
	count_lost_events(tracee, stream->corruption ? 0 : atomic_load(&stream->header->lost_events));
	generated_code_name(stream, true);
	add_observations(tracee);
	resident_watch_finish(&tracee->watch, &recording->catalog);
	tracee->rss_bytes = tracee->peak_rss_bytes = tracee->age_at_title_ms = tracee->next_exec_check_ms = 0;
	tracee->cpu_readings.count = tracee->cpu_gap_doublings = 0;
}

void tracee_end(struct tracee *tracee, enum ending ending)
{
	struct process_stream *stream = &tracee->stream;
	struct recording *recording = stream->recording;
	uint64_t lost = stream->corruption ? 0 : atomic_load(&stream->header->lost_events);
	int status, code = 0;

	assert(!tracee->has_ended);
	if (tracee->is_attached)
		account_for_exec(tracee, ending == ENDED_EXEC);
	if (recording->is_at_limit)
		ending = ENDED_DETACHED;
	else if (tracee->left_by_exec)
		ending = ENDED_EXEC;
	else if (ending == ENDED_UNKNOWN && find_wait_status(tracee, &status))
		ending = WIFSIGNALED(status) ? (code = WTERMSIG(status), ENDED_SIGNAL)
		                             : (code = WEXITSTATUS(status), ENDED_EXIT);
	/* A short program can be over before anyone has looked for the rings. */
	if (tracee->is_attached && ending == ENDED_EXIT && !stream->announced_exit)
		note_unseen_exec(tracee,
		                 "may have started one by a raw system call, since it did not exit through libc");
	if (ending == ENDED_EXIT && !stream->announced_exit && !stream->corruption)
		leak_check_note_raw_exit(&tracee->leak_check, stream);
	/* A process takes its first ring as soon as it has joined. */
	if (stream->rings.count == 0 && lost == 0 && !stream->corruption &&
	    (ending == ENDED_EXIT || ending == ENDED_EXEC))
		recording_note(
			recording, NOTE_INCOMPLETE,
			"%.200s is not recorded: it needs three free descriptors and some address space to join; "
			"see `ulimit -n` and `ulimit -v`.",
			catalog_text(&recording->catalog, recording->catalog.processes.items[stream->process].command));
	sandbox_notes_for_process(stream, ending == ENDED_SIGNAL ? code : 0);
	tracee->has_ended = true;
	count_lost_events(tracee, lost);
	recording_edit_process(recording, stream->process)->peak_rss_bytes = tracee->peak_rss_bytes;
	generated_code_name(stream, true);
	module_allocators_finish(stream);
	add_observations(tracee);
	recording_end_process(recording, stream->process, ending, code);
	resident_watch_finish(&tracee->watch, &recording->catalog);
	log_debug("process %d: %s, after %llu records in %zu rings", stream->pid,
	          process_ending_text(&recording->catalog.processes.items[stream->process]).text,
	          (unsigned long long)stream->record_count, stream->rings.count);
}

void tracee_close(struct tracee *tracee, struct wakeup *wakeup)
{
	if (tracee->pidfd >= 0)
		wakeup_unwatch(wakeup, tracee->pidfd);
	tracee_set_state(tracee, RECORDING_OVER);
	rss_reader_close(&tracee->rss);
	close_if_open(&tracee->pidfd);
	vec_free(&tracee->cpu_readings);
	vec_free(&tracee->leak_check.waits);
	process_stream_close(&tracee->stream);
	free(tracee);
}
