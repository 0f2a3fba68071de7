#include "recorder/tally/tally.h"

#include <sched.h>

#include "common/protocol/limits.h"
#include "recorder/tally/steps.h"

enum {
	MIN_EVENTS = 1024,
	BUSY_WORDS_PER_MIN_EVENT = 24, /* so a busy process has some 8,000 events waiting: near a million a second */
	BUSY_TICKS = 2,                /* it then counts as busy for this long */
	MAX_TRACE_BYTES_PER_WORD = 16,
	IDLE_MS = 1000,
};

void tallier_init(struct tallier *tallier, unsigned threads)
{
	cpu_set_t cpus;
	/* That fails only if there are more CPUs than the set holds. */
	unsigned cpu_count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;

	*tallier = (struct tallier){ .min_events = MIN_EVENTS, .threads = thread_count_make(threads, cpu_count) };
}

static void release_rings(struct tallier *tallier)
{
	vec_for(ring, &tallier->rings) {
		vec_free(&ring->events);
		vec_free(&ring->positions);
		vec_free(&ring->deferred);
		vec_free(&ring->accesses);
		vec_free(&ring->rows);
		vec_free(&ring->missed_frees);
		vec_free(&ring->older_frees);
		vec_free(&ring->regrowth);
		vec_free(&ring->recent_frees);
		idmap_destroy(&ring->numbers);
		idmap_destroy(&ring->regrowth_numbers);
		for (struct tally_side *side = ring->sides; side < ring->sides + SIDE_COUNT; side++) {
			encoded_rows_destroy(&side->rows);
			vec_free(&side->changes);
		}
	}
	vec_free(&tallier->rings);
	vec_free(&tallier->processes);
}

void tallier_destroy(struct tallier *tallier)
{
	worker_pool_destroy(&tallier->pool);
	release_rings(tallier);
}

void tallier_release_if_idle(struct tallier *tallier, uint64_t run_ms)
{
	if (tallier->rings.items && run_ms - tallier->last_used_ms >= IDLE_MS)
		release_rings(tallier);
}

static size_t waiting_words(const struct process_stream *stream)
{
	size_t words = 0;

	vec_for(ring, &stream->due)
		words += ring_reader_waiting_words(&(*ring)->reader);
	return words;
}

/* One ring is taken in order, unless the main thread cannot keep up by itself. */
static bool is_busy(const struct tallier *tallier, struct process_stream *stream, size_t words)
{
	uint64_t tick = stream->recording->part.start_ms / TICK_MS + stream->recording->tick;

	if (words >= (tallier->min_events - 1) * BUSY_WORDS_PER_MIN_EVENT)
		stream->busy_until_tick = tick + BUSY_TICKS;
	return tick < stream->busy_until_tick && words >= tallier->min_events &&
	       (stream->due.count > 1 || tallier->threads.now > 1);
}

static int by_next_stamp(const void *left, const void *right)
{
	const struct ring_state *const *a = left, *const *b = right;

	return COMPARE((*a)->next_stamp, (*b)->next_stamp);
}

static void add_process(struct tallier *tallier, struct process_stream *stream, uint64_t last_tick)
{
	/* Early rings first, so that the others need not be read far beyond the tally's end. Sorted, it is still a
	 * heap. */
	vec_sort(&stream->due, by_next_stamp);

	uint64_t first_stamp = stream->due.items[0]->next_stamp;

	vec_push(&tallier->processes,
	         (struct process_tally){
			 .stream = stream,
			 .ring_count = stream->due.count,
			 .last_tick = last_tick,
			 .first_stamp = first_stamp,
			 .last_stamp = first_stamp + MIN(stream->round_limit - 1 - first_stamp, NO_TIME - 1),
		 });
	tallier->used_rings += stream->due.count;
}

static bool choose_processes(struct tallier *tallier, struct process_stream *const *streams, size_t count,
                             uint64_t last_tick)
{
	size_t all_words = 0;

	tallier->processes.count = tallier->used_rings = 0;
	for (size_t i = 0; i < count; i++) {
		size_t words = process_stream_is_open(streams[i]) ? waiting_words(streams[i]) : 0;

		if (is_busy(tallier, streams[i], words)) {
			add_process(tallier, streams[i], last_tick);
			all_words += words;
		}
	}
	if (all_words == 0 || !recording_has_room(streams[0]->recording, all_words * MAX_TRACE_BYTES_PER_WORD))
		return false;
	vec_extend(&tallier->rings, tallier->used_rings);

	struct ring_tally *ring = tallier->rings.items;

	vec_for(process, &tallier->processes) {
		process->rings = ring;
		vec_for(state, &process->stream->due) {
			ring->process = process;
			ring++->state = *state;
		}
	}
	return true;
}

/* Ends the process's events where its first ring did, and takes them from the rings. False if it gets no tally. */
static bool commit(const struct tallier *tallier, struct process_tally *process)
{
	struct ring_tally *end = process->rings + process->ring_count;
	struct process_stream *stream = process->stream;

	for (struct ring_tally *ring = process->rings; ring < end; ring++) {
		size_t count = tally_events_before(ring, process->last_stamp - process->first_stamp + 1);

		process->may_go_on |= ring->is_full && count == ring->events.count;
		ring->events.count = count;
		process->event_count += ring->events.count;
		if (ring->events.count > 0)
			process->end_time = MAX(process->end_time, vec_last(&ring->events)->time + 1);
	}
	if (process->event_count < tallier->min_events)
		return false;
	event_sink_catch_up(&stream->recording->sinks[LEDGER_HEAP], stream->recording->tick);
	if (!tally_apply_deferred(process))
		return false;
	for (struct ring_tally *ring = process->rings; ring < end; ring++)
		if (ring->events.count > 0)
			ring_reader_skip_to(&ring->state->reader, ring->positions.items[ring->events.count - 1]);
	block_table_split(&stream->blocks);
	stream->record_count += process->event_count;
	return stream->was_tallied = true;
}

/* Returns whether any process is left. */
static bool commit_all(struct tallier *tallier)
{
	bool has_events = false;

	vec_for(process, &tallier->processes) {
		process->event_count = commit(tallier, process) ? process->event_count : 0;
		has_events |= process->event_count > 0;
	}
	return has_events;
}

struct ring_step {
	struct tallier *tallier;
	void (*run)(struct ring_tally *ring);
};

static void decode_task(void *context, size_t index)
{
	tally_decode(&((struct tallier *)context)->rings.items[index]);
}

static void ring_task(void *context, size_t index)
{
	const struct ring_step *step = context;
	struct ring_tally *ring = &step->tallier->rings.items[index];

	if (ring->process->event_count > 0)
		step->run(ring);
}

static void match_task(void *context, size_t index)
{
	struct process_tally *process = &((struct tallier *)context)->processes.items[index / BLOCK_SHARDS];

	if (process->event_count > 0)
		tally_match(process, index % BLOCK_SHARDS);
}

static unsigned peak_searches(const struct tallier *tallier)
{
	return MIN(2 * tallier->threads.now - 1, PEAK_SEARCHES);
}

static void peak_task(void *context, size_t index)
{
	unsigned parts = peak_searches(context);
	struct process_tally *process = &((struct tallier *)context)->processes.items[index / parts];

	if (process->event_count > 0)
		process->candidates[index % parts] = tally_find_peak(process, index % parts, parts);
}

static void run_tasks(struct tallier *tallier, worker_task *task, size_t count)
{
	worker_pool_run(&tallier->pool, tallier->threads.now, task, tallier, count);
}

static void run_on_rings(struct tallier *tallier, void (*run)(struct ring_tally *ring))
{
	worker_pool_run(&tallier->pool, tallier->threads.now, ring_task, &(struct ring_step){ tallier, run },
	                tallier->used_rings);
}

static void find_peaks(struct tallier *tallier)
{
	for (struct ring_tally *ring = tallier->rings.items; ring < tallier->rings.items + tallier->used_rings; ring++)
		if (ring->process->event_count > 0 && ring->events.count > 0)
			ring->process->net_bytes += vec_last(&ring->events)->live_bytes;
	run_tasks(tallier, peak_task, tallier->processes.count * peak_searches(tallier));
	vec_for(process, &tallier->processes)
		for (unsigned part = 0; part < peak_searches(tallier); part++)
			if (process->candidates[part].rise > process->peak.rise)
				process->peak = process->candidates[part];
}

static void store_side(const struct process_tally *process, unsigned index, int64_t highest_bytes)
{
	struct recording *recording = process->stream->recording;
	struct event_sink *sink = &recording->sinks[LEDGER_HEAP];
	struct cost_counter *counter = &sink->counter;
	bool has_rows = false;

	for (const struct ring_tally *ring = process->rings; ring < process->rings + process->ring_count; ring++) {
		const struct tally_side *side = &ring->sides[index];

		vec_for(change, &side->changes)
			cost_counter_add_counts(counter, &counter->classes.items[change->class_id], change->counts);
		has_rows |= side->changes.count > 0;
		event_write_tally_rows(&sink->events, &side->rows);
		recording_flush_if_full(recording, sink);
	}
	if (has_rows) {
		cost_counter_note_rise(counter, &counter->processes.items[process->stream->process]);
		event_write_tally_end(&sink->events, highest_bytes);
	}
}

static void store_observations(struct process_stream *stream, const struct ring_tally *ring)
{
	struct recording *recording = stream->recording;
	struct cost_counter *counter = &recording->sinks[LEDGER_HEAP].counter;

	recording->catalog.missed_frees += ring->missed_frees.count;
	for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		counter->ledger.frees_by_age[bucket] += ring->frees_by_age[bucket];
	vec_for(usable_bytes, &ring->older_frees)
		older_frees_add(&stream->older_frees, *usable_bytes);
	vec_for(pair, &ring->regrowth)
		regrowth_count(&recording->regrowth, &counter->classes.items[pair->older],
		               &counter->classes.items[pair->newer], pair->count);
	vec_for(freed, &ring->recent_frees)
		process_stream_remember_free(stream, *freed);
}

static void store(const struct process_tally *process)
{
	struct process_stream *stream = process->stream;
	const struct cost_counter *counter = &stream->recording->sinks[LEDGER_HEAP].counter;
	int64_t highest_bytes = counter->live_bytes + process->peak.rise;

	for (unsigned side = 0; side < SIDE_COUNT; side++)
		store_side(process, side, highest_bytes);
	for (const struct ring_tally *ring = process->rings; ring < process->rings + process->ring_count; ring++)
		store_observations(stream, ring);
	if (counter->live_bytes >= LIMIT_LIVE_BYTES)
		process_stream_reject(stream, "its sizes are impossible");
}

bool tallier_take(struct tallier *tallier, struct process_stream *const *streams, size_t count, uint64_t last_tick)
{
	/* Samples stand for amounts that depend on how they are added up. */
	if (tallier->min_events == 0 || streams[0]->recording->catalog.sample_bytes != 0 ||
	    !choose_processes(tallier, streams, count, last_tick))
		return false;
	tallier->last_used_ms = recording_run_ms(streams[0]->recording);
	event_sink_sweep_before_tally(&streams[0]->recording->sinks[LEDGER_HEAP]);
	run_tasks(tallier, decode_task, tallier->used_rings);
	if (!commit_all(tallier))
		return false;
	run_on_rings(tallier, tally_sort_by_shard);
	run_tasks(tallier, match_task, tallier->processes.count * BLOCK_SHARDS);
	run_on_rings(tallier, tally_count);
	find_peaks(tallier);
	run_on_rings(tallier, tally_encode);

	bool may_go_on = false;

	vec_for(process, &tallier->processes) {
		if (process->event_count > 0)
			store(process);
		may_go_on |= process->event_count > 0 && process->may_go_on;
	}
	return may_go_on;
}
