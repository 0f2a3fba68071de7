#include "recorder/leaks/check.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "recorder/drain/merge.h"
#include "recorder/leaks/scan.h"
#include "recorder/log.h"

enum {
	CHEAP_MS = 1000,  /* for all checks together, and also */
	CHEAP_SHARE = 10, /* one part in so many of the run */
	BLOCKS_PER_MS = 5000,
	BYTES_PER_MS = 1500000,
	OVERRUN_FACTOR = 2, /* of the time that was allowed, after which a check that looked cheap is given up */
	RETRY_US = 500,
	RETRY_FOR_MS = 100,
	PATIENT_RETRY_FOR_MS = 2000,
};

struct check {
	struct process_stream *stream;
	struct process_memory memory;
	uint64_t pause_us;
};

/* The new block of a realloc has the old one's pointers, and is not known until the call returns. */
static bool is_in_realloc(const struct process_stream *stream)
{
	vec_for(ring, &stream->rings)
		if ((*ring)->pending_frees.count > 0 || (*ring)->last_blocks.resized_class != 0)
			return true;
	return false;
}

/* Two rounds, since one takes only the records that are older than its start. */
static bool drain_stopped(struct process_stream *stream, struct xt_error *err)
{
	for (int round = 0; round < 2; round++)
		merge_round(&stream, 1, stream->recording->now_ms);
	if (stream->corruption || stream->recording->is_at_limit || stream->recording->catalog.missed_frees > 0 ||
	    stream->has_unseen_calls || atomic_load(&stream->header->lost_events) > 0)
		return failure(err, "some of its allocations or frees were not recorded");
	return true;
}

static bool scan_stopped(struct pause *pause, still_threads *threads, struct xt_error *err)
{
	struct check *check = pause->context;
	const struct process_stream *stream = check->stream;

	if (!drain_stopped(check->stream, err))
		return false;
	pause->should_retry = is_in_realloc(stream);
	if (pause->should_retry)
		return failure(err, "a thread was always in realloc");
	/* Below the exit hook's frame there are only the shim's, with whatever the program once left there. */
	vec_for(thread, threads) {
		if (stream->announced_exit && thread->thread_pointer == stream->exit.thread) {
			thread->lowest_used = stream->exit.stack_pointer;
			thread->registers.count = 0;
		}
	}
	return leak_scan(check->stream, threads, &check->memory, err);
}

static bool scan_paused(struct pause *pause, still_threads *threads, struct xt_error *err)
{
	struct process_memory *memory = &((struct check *)pause->context)->memory;

	memory->needs_ptrace = false;
	memory->stopped_tid = threads->count > 0 ? threads->items[0].tid : 0;
	return scan_stopped(pause, threads, err);
}

static bool stop_and_scan(struct check *check, struct pause *pause, uint64_t retry_for_ms, struct xt_error *err)
{
	const struct process_stream *stream = check->stream;
	struct still_thread only = { stream->pid, .thread_pointer = stream->exit.thread };
	uint64_t thread_count = 0, last_try_ms = monotonic_ms() + retry_for_ms;

	/* A single thread that waits in its exit hook seldom needs ptrace, so that also works under a debugger. */
	if (stream->announced_exit && procfs_status_number(stream->pid, "Threads", &thread_count) &&
	    thread_count == 1) {
		uint64_t began_ns = monotonic_ns();
		bool is_done = scan_stopped(pause, &(still_threads){ &only, 1, 1 }, err);

		check->pause_us = (monotonic_ns() - began_ns) / 1000;
		if (!check->memory.needs_ptrace)
			return is_done;
	}
	for (;; usleep(RETRY_US)) {
		uint64_t began_ns = monotonic_ns();
		bool is_done = pause_process(pause, err);

		check->pause_us = (monotonic_ns() - began_ns) / 1000;
		if (is_done || !pause->should_retry || monotonic_ms() > last_try_ms)
			return is_done;
		/* A thread may be waiting for room in its ring, but the exiting one must wait on. */
		vec_for(ring, &check->stream->rings)
			if (*ring != stream->exiting_ring)
				ring_reader_release(&(*ring)->reader);
	}
}

static void add_check(struct process_stream *stream, struct leak_check result, const char *reason)
{
	struct catalog *catalog = &stream->recording->catalog;

	result.process = stream->process;
	result.time_ms = stream->recording->now_ms;
	result.reason = names_intern(&catalog->names, reason);
	result.live = (struct block_sum){ process_stream_live_bytes(stream), block_table_count(&stream->blocks) };
	leak_checks_add(&catalog->leaks, result);
	log_debug("process %d: leak check of %zu blocks, %" PRIu64 " us%s%s", stream->pid,
	          block_table_count(&stream->blocks), result.pause_us, *reason ? ": " : "", reason);
}

static void run_check(struct leak_check_policy *policy, struct leak_check_state *state, struct process_stream *stream,
                      bool is_final, uint64_t allowed_ms)
{
	struct shared_control *control = stream->recording->control;
	struct check check = { .stream = stream };
	struct pause pause = { stream->pid, &state->waits, !is_final, scan_paused, .context = &check };
	uint64_t began_ms = monotonic_ms();
	uint64_t deadline_ns = allowed_ms ? (began_ms + allowed_ms * OVERRUN_FACTOR) * 1000000 : UINT64_MAX;
	bool is_patient = is_final && policy->mode == LEAK_CHECK_ALWAYS;
	struct xt_error err = { "" };

	atomic_store(&control->checks_leaks, 1); /* until the round is over */

	bool is_done = (process_memory_open(&check.memory, stream->pid, deadline_ns) ||
	                failure(&err, "its memory cannot be read (%m)")) &&
	               stop_and_scan(&check, &pause, is_patient ? PATIENT_RETRY_FOR_MS : RETRY_FOR_MS, &err);

	add_check(stream,
	          (struct leak_check){ .pause_us = check.pause_us,
	                               .is_final = is_final,
	                               .outcome = is_done                ? LEAK_CHECK_DONE
	                                          : check.memory.is_late ? LEAK_CHECK_TOO_COSTLY
	                                                                 : LEAK_CHECK_FAILED },
	          is_done ? "" : err.text);
	if (is_patient && !stream->announced_exit && is_done)
		log_info("process %d was paused for %.1fms to find lost blocks", stream->pid,
		         (double)check.pause_us / 1000);
	else if (is_patient && !is_done)
		log_info("warning: process %d was not checked for lost blocks: %s", stream->pid, err.text);
	process_memory_close(&check.memory);
	policy->spent_ms += monotonic_ms() - began_ms;
	state->last_ms = recording_run_ms(stream->recording) + (monotonic_ms() - began_ms);
}

static uint64_t unchecked_since(const struct leak_check_state *state, const struct process_stream *stream)
{
	const struct recording *recording = stream->recording;

	if (state->last_ms || state->is_carried)
		return MAX(state->last_ms, state->started_ms);
	return recording->part.start_ms + recording->catalog.processes.items[stream->process].started_ms;
}

void leak_check_end_file(struct leak_check_state *state, const struct process_stream *stream)
{
	state->started_ms = unchecked_since(state, stream);
	state->is_carried = true;
}

void leak_check_if_due(struct leak_check_policy *policy, struct leak_check_state *state, struct process_stream *stream)
{
	const struct recording *recording = stream->recording;

	if (policy->interval_ms > 0 &&
	    recording_run_ms(recording) >= unchecked_since(state, stream) + policy->interval_ms &&
	    block_table_count(&stream->blocks) > 0)
		run_check(policy, state, stream, false, 0);
}

void leak_check_at_end(struct leak_check_policy *policy, struct leak_check_state *state, struct process_stream *stream,
                       uint64_t rss_bytes)
{
	const struct recording *recording = stream->recording;
	uint64_t cheap_ms = CHEAP_MS + recording->now_ms / CHEAP_SHARE;
	uint64_t allowed_ms = MIN(cheap_ms - MIN(policy->spent_ms, cheap_ms), MAX(CHEAP_MS, cheap_ms - CHEAP_MS));
	uint64_t expected_ms = 1 + block_table_count(&stream->blocks) / BLOCKS_PER_MS + rss_bytes / BYTES_PER_MS;
	struct leak_check left_out = { .is_final = true, .outcome = LEAK_CHECK_TOO_COSTLY };

	if (state->has_had_last || recording->catalog.sample_bytes)
		return;
	state->has_had_last = true;
	if (policy->mode == LEAK_CHECK_NEVER)
		add_check(stream, (struct leak_check){ .is_final = true, .outcome = LEAK_CHECK_TURNED_OFF }, "");
	else if (policy->mode == LEAK_CHECK_ALWAYS)
		run_check(policy, state, stream, true, 0);
	else if (stream->announced_exit && expected_ms <= allowed_ms)
		run_check(policy, state, stream, true, MAX(allowed_ms, CHEAP_MS));
	else if (stream->announced_exit)
		add_check(stream, left_out,
		          expected_ms > CHEAP_MS ? "the check would take over a second, and a tenth of the run"
		                                 : "the checks of other processes have used up the time");
}

/* An earlier check says more than this would. */
void leak_check_note_raw_exit(struct leak_check_state *state, struct process_stream *stream)
{
	if (!state->has_had_last && state->last_ms == 0 && !stream->recording->catalog.sample_bytes &&
	    stream->rings.count > 0)
		add_check(stream, (struct leak_check){ .is_final = true, .outcome = LEAK_CHECK_FAILED },
		          "it did not exit through libc");
}
