#include "recorder/drain/block_events.h"

#include "common/protocol/limits.h"

enum { CACHED_CLASSES = 8192 };

NOINLINE static uint32_t allocate_new_class(struct process_stream *stream, struct event_sink *sink,
                                            const struct block_event_record *event)
{
	enum stack_id stack;

	if (event->size > LIMIT_BLOCK_BYTES || event->ring->thread == NO_THREAD)
		process_stream_reject(stream, "an allocation is impossible");
	else if (process_stream_find_stack(stream, event->stack_hash, &stack))
		return event_sink_allocate_new(sink, event->key, event->ring->thread, stack, event->size);
	return NO_CLASS;
}

/* The address is in use again, so its block was freed in a way that the shim did not see. */
COLD static void close_missed(struct process_stream *stream, struct event_sink *sink, const struct block *block)
{
	stream->recording->catalog.missed_frees++;
	event_sink_free(sink, block->class_id, block->tick, false);
}

NOINLINE static void count_regrowth(struct process_stream *stream, const struct event_sink *sink, uint32_t older,
                                    uint32_t newer)
{
	const struct allocation_class *classes = sink->counter.classes.items;

	if (sink->counter.sample_bytes == 0)
		regrowth_count(&stream->recording->regrowth, &classes[older], &classes[newer], 1);
}

ALWAYS_INLINE void remember_free(struct process_stream *stream, uint64_t address, uint64_t size)
{
	if (unlikely(!stream->is_seen_from_start))
		process_stream_remember_free(stream, (struct address_range){ address, address + size });
}

ALWAYS_INLINE bool allocate(struct process_stream *stream, struct event_sink *sink,
                            const struct block_event_record *event)
{
	struct block_shard *shard = block_table_shard(&stream->blocks, event->address);
	struct block *slot = block_shard_slot(shard, event->address);
	struct last_blocks *last = &event->ring->first->last_blocks;

	if (unlikely(slot->address != 0)) {
		close_missed(stream, sink, slot);
		block_shard_remove(shard, slot);
		slot = block_shard_slot(shard, event->address);
	}

	uint32_t class_id = event_sink_class_of(sink, event->key);
	bool is_freed = event->is_freed_at_once && likely(class_id != NO_CLASS && sink->counter.sample_bytes == 0);

	if (is_freed)
		event_sink_allocate_and_free(sink, class_id);
	else if (likely(class_id != NO_CLASS))
		event_sink_allocate(sink, class_id);
	else if ((class_id = allocate_new_class(stream, sink, event)) == NO_CLASS)
		return false;
	if (unlikely(last->resized_class))
		count_regrowth(stream, sink, last->resized_class - 1, class_id);
	last_blocks_note_allocation(last, event->address, class_id);
	if (event->is_freed_at_once) {
		if (unlikely(!is_freed))
			event_sink_free(sink, class_id, sink->counter.tick, sink->counter.sample_bytes == 0);
		remember_free(stream, event->address, event->size);
		last->class_id = 0;
	} else {
		block_shard_put(shard, slot, (struct block){ event->address, class_id, sink->counter.tick });
	}
	return true;
}

ALWAYS_INLINE void release(struct event_sink *sink, const struct ring_state *ring, const struct block *block)
{
	bool temporary = last_blocks_free_is_temporary(&ring->first->last_blocks, block->address,
	                                               &sink->counter.classes.items[block->class_id], ring->thread);

	event_sink_free(sink, block->class_id, block->tick, temporary & (sink->counter.sample_bytes == 0));
}

static void end_pending_free(struct process_stream *stream, struct event_sink *sink,
                             const struct block_event_record *event)
{
	struct ring_state *ring = event->ring;
	struct block block;

	if (!ring_state_end_free(ring, event->address, &block))
		return;
	if (event->tag == RECORD_FREE_CANCEL) {
		block_table_put(&stream->blocks, block);
		return;
	}
	release(sink, ring, &block);
	ring->first->last_blocks.resized_class = event->tag == RECORD_FREE_COMMIT ? block.class_id + 1 : 0;
}

ALWAYS_INLINE void take_from_table(struct process_stream *stream, struct event_sink *sink,
                                   const struct block_event_record *event)
{
	struct block_shard *shard = block_table_shard(&stream->blocks, event->address);
	struct block *slot = block_shard_slot(shard, event->address);
	const struct allocation_class *classes = sink->counter.classes.items;

	/* A block from before the recording, or from before a fork, is in no ledger. */
	if (slot->address == 0) {
		older_frees_add(&stream->older_frees, event->size);
		return;
	}
	if (likely(event->tag == RECORD_FREE)) {
		uint32_t newer =
			last_blocks_note_free(&event->ring->first->last_blocks, slot, classes, sink->counter.catalog);

		if (unlikely(newer != NO_CLASS))
			count_regrowth(stream, sink, slot->class_id, newer);
		remember_free(stream, slot->address, classes[slot->class_id].size);
		release(sink, event->ring, slot);
	} else if (!ring_state_begin_free(event->ring, *slot)) {
		close_missed(stream, sink, slot);
	}
	block_shard_remove(shard, slot);
}

ALWAYS_INLINE bool apply(struct process_stream *stream, struct event_sink *sink, const struct block_event_record *event)
{
	if (unlikely(event->address == 0))
		return process_stream_reject(stream, "a record is malformed");
	if (event->tag == RECORD_ALLOCATE)
		return allocate(stream, sink, event);
	if (likely(event->tag == RECORD_FREE) || event->tag == RECORD_FREE_BEGIN)
		take_from_table(stream, sink, event);
	else if (event->tag == RECORD_FREE_COMMIT || event->tag == RECORD_FREE_CANCEL || event->tag == RECORD_FREE_END)
		end_pending_free(stream, sink, event);
	else
		return process_stream_reject(stream, "a record is malformed");
	return true;
}

static bool enter_stacks(struct block_batch *batch)
{
	const struct hashed_frame *frames = batch->frames;
	size_t count = batch->stack_count;

	batch->stack_count = batch->frame_count = 0;
	for (size_t stack = 0; stack < count; frames += batch->stack_lengths[stack++])
		if (!stack_table_enter(batch->stream, frames, batch->stack_lengths[stack]))
			return false;
	return true;
}

bool block_batch_add_stack(struct block_batch *batch, const volatile uint64_t *words, size_t count)
{
	bool fits = count > 0 && batch->stack_count < BLOCK_BATCH_STACKS &&
	            count <= BLOCK_BATCH_FRAMES - batch->frame_count;

	if (!fits)
		return enter_stacks(batch) && stack_table_define(batch->stream, words, count);
	if (!stack_table_prepare(batch->stream, words, count, batch->frames + batch->frame_count))
		return false;
	batch->stack_lengths[batch->stack_count++] = count;
	batch->frame_count += count;
	return true;
}

/* The table entries have come by now, and tell which classes will be needed. A wrong guess does no harm. */
static void prefetch_classes(const struct block_batch *batch, const struct event_sink *sink)
{
	const struct block_table *blocks = &batch->stream->blocks;
	const struct idmap *keys = &sink->class_of_key;

	for (const struct block_event_record *event = batch->events; event < batch->events + batch->count; event++) {
		const struct block_shard *shard = block_table_shard(blocks, event->address);
		uint32_t class_id = event->tag == RECORD_ALLOCATE
		                            ? keys->entries[idmap_home(keys, event->key)].id - 1
		                            : shard->slots[block_shard_home(shard, event->address)].class_id;

		if (class_id < sink->counter.classes.count)
			__builtin_prefetch(&sink->counter.classes.items[class_id], 1);
	}
}

bool block_batch_apply(struct block_batch *batch)
{
	struct process_stream *stream = batch->stream;
	struct event_sink *sink = &stream->recording->sinks[LEDGER_HEAP];
	const struct block_event_record *event = batch->events, *end = event + batch->count;

	if (sink->counter.classes.count > CACHED_CLASSES)
		prefetch_classes(batch, sink);
	if (!enter_stacks(batch))
		batch->count = 0;
	if (batch->count == 0)
		return !stream->corruption;
	stream->record_count += batch->count;
	batch->count = 0;
	event_sink_catch_up(sink, stream->recording->tick);
	while (event < end && apply(stream, sink, event))
		event++;
	recording_flush_if_full(stream->recording, sink);
	return event == end && !stream->recording->is_at_limit &&
	       (sink->counter.live_bytes < LIMIT_LIVE_BYTES ||
	        process_stream_reject(stream, "its sizes are impossible"));
}
