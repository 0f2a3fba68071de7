#include "common/protocol/limits.h"
#include "recorder/tally/steps.h"

/* The state of one pass over a ring's events. */
struct counter {
	struct ring_tally *ring;
	const struct allocation_class *classes;
	uint32_t tick;
	enum thread_id thread;
	struct last_blocks last;
	int64_t live_bytes;
};

NOINLINE static uint32_t add_row(struct ring_tally *ring, uint64_t key, uint32_t class_id, uint64_t kind)
{
	/* A sparse table finds nearly all rows at the first probe. */
	idmap_reserve(&ring->numbers, 2 * ring->rows.count);
	idmap_put(&ring->numbers, key, ring->rows.count);
	vec_push(&ring->rows, (struct tally_row){ .kind = kind, .class_id = class_id });
	return ring->rows.count - 1;
}

ALWAYS_INLINE uint32_t count_in_row(struct ring_tally *ring, uint32_t class_id, uint64_t kind)
{
	uint64_t key = kind * LIMIT_TABLE_ENTRIES + class_id;
	uint32_t row = idmap_get(&ring->numbers, key);

	if (unlikely(row == 0))
		row = add_row(ring, key, class_id, kind);
	ring->rows.items[row].count++;
	return row;
}

ALWAYS_INLINE uint32_t count_free(struct counter *counter, struct block block, bool is_seen)
{
	const struct allocation_class *alloc_class = &counter->classes[block.class_id];
	bool is_temporary =
		is_seen & last_blocks_free_is_temporary(&counter->last, block.address, alloc_class, counter->thread);

	counter->live_bytes -= alloc_class->size;
	return count_in_row(counter->ring, block.class_id,
	                    tally_kind_of_free(counter->tick - block.tick, is_temporary));
}

ALWAYS_INLINE void count_missed_free(struct counter *counter, const struct tally_event *event, struct block block)
{
	struct ring_tally *ring = counter->ring;

	vec_push(&ring->missed_frees,
	         (struct missed_free){ event - ring->events.items, count_free(counter, block, false) });
}

NOINLINE static void count_regrowth(struct ring_tally *ring, uint32_t older, uint32_t newer)
{
	vec_item_for(&ring->regrowth, &ring->regrowth_numbers, (uint64_t)older << 32 | newer,
	             (struct regrowth_count){ older, newer, 0 })
		->count++;
}

ALWAYS_INLINE uint32_t count_allocation(struct counter *counter, uint64_t address, uint32_t class_id)
{
	if (unlikely(counter->last.resized_class))
		count_regrowth(counter->ring, counter->last.resized_class - 1, class_id);
	last_blocks_note_allocation(&counter->last, address, class_id);
	counter->live_bytes += counter->classes[class_id].size;
	return count_in_row(counter->ring, class_id, TALLY_ALLOCATION);
}

/* Only the last few are kept in the end. */
static void note_recent_frees(struct ring_tally *ring, const struct allocation_class *classes)
{
	size_t share = RECENT_FREES / ring->process->ring_count + 1;
	uint32_t ends[BLOCK_SHARDS];

	__builtin_memcpy(ends, ring->shard_starts + 1, sizeof(ends));
	for (size_t index = ring->events.count; index-- > 0 && ring->recent_frees.count < share;) {
		uint64_t head = ring->events.items[index].head, address = tally_event_address(head);

		if (!tally_event_uses_table(head))
			continue;

		uint32_t class_id = ring->accesses.items[--ends[block_shard_of(address)]].class_id;

		if (tally_event_tag(head) == RECORD_FREE && class_id != NO_CLASS)
			vec_push(&ring->recent_frees,
			         (struct address_range){ address, address + classes[class_id].size });
	}
}

static void clear_counts(struct ring_tally *ring)
{
	ring->rows.count = ring->missed_frees.count = ring->older_frees.count = 0;
	ring->regrowth.count = ring->recent_frees.count = 0;
	vec_push(&ring->rows, (struct tally_row){ 0 });
	idmap_clear(&ring->numbers);
	idmap_clear(&ring->regrowth_numbers);
}

/* Returns the event's row. */
ALWAYS_INLINE uint32_t count_table_event(struct counter *counter, const struct tally_event *event,
                                         const struct table_access *access, const struct catalog *catalog)
{
	struct block block = { tally_event_address(event->head), access->class_id, access->born_tick };
	struct ring_tally *ring = counter->ring;

	/* There are more shards than the CPU follows by itself. */
	__builtin_prefetch(access + ACCESSES_PER_CACHE_LINE);
	if (tally_event_tag(event->head) == RECORD_ALLOCATE) {
		if (unlikely(block.class_id != NO_CLASS))
			count_missed_free(counter, event, block);
		return count_allocation(counter, block.address, event->class_id);
	}
	if (unlikely(block.class_id == NO_CLASS)) {
		vec_push(&ring->older_frees, event->usable_bytes);
	} else if (likely(tally_event_tag(event->head) == RECORD_FREE)) {
		uint32_t newer = last_blocks_note_free(&counter->last, &block, counter->classes, catalog);

		if (unlikely(newer != NO_CLASS))
			count_regrowth(ring, block.class_id, newer);
		return count_free(counter, block, true);
	} else if (!ring_state_begin_free(ring->state, block)) {
		count_missed_free(counter, event, block);
	}
	return 0;
}

ALWAYS_INLINE uint32_t count_other_event(struct counter *counter, const struct tally_event *event)
{
	enum record_tag tag = tally_event_tag(event->head);
	struct block block;

	if (tag == RECORD_THREAD) {
		counter->thread = counter->ring->deferred.items[event->deferred].result;
		counter->last = (struct last_blocks){ 0 };
	}
	if (tag >= RECORD_FIRST_SIZED ||
	    !ring_state_end_free(counter->ring->state, tally_event_address(event->head), &block))
		return 0;
	counter->last.resized_class = tag == RECORD_FREE_COMMIT ? block.class_id + 1 : 0;
	return count_free(counter, block, true);
}

void tally_count(struct ring_tally *ring)
{
	const struct process_stream *stream = ring->process->stream;
	const struct cost_counter *costs = &stream->recording->sinks[LEDGER_HEAP].counter;
	struct counter counter = { ring, costs->classes.items, costs->tick, ring->first_thread, ring->last_blocks, 0 };
	const struct table_access *next[BLOCK_SHARDS];

	clear_counts(ring);
	if (ring->events.count == 0)
		return;
	if (!stream->is_seen_from_start)
		note_recent_frees(ring, counter.classes);
	for (unsigned shard = 0; shard < BLOCK_SHARDS; shard++)
		next[shard] = ring->accesses.items + ring->shard_starts[shard];
	for (struct tally_event *event = ring->events.items, *end = event + ring->events.count; event < end; event++) {
		event->row = likely(tally_event_uses_table(event->head))
		                     ? count_table_event(&counter, event,
		                                         next[block_shard_of(tally_event_address(event->head))]++,
		                                         costs->catalog)
		                     : count_other_event(&counter, event);
		event->live_bytes = counter.live_bytes;
	}
	ring->state->last_blocks = counter.last;
}
