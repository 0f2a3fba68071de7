#include "recorder/drain/block_events.h"

#include "common/protocol/limits.h"

/* A realloc that a signal handler jumped out of leaves its block pending for good. */
enum { MAX_PENDING_FREES = 64 };

enum { RECENT_FREES = 4096 };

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

NOINLINE static void end_resize(struct process_stream *stream, const struct event_sink *sink, struct ring_state *ring,
                                uint32_t class_id)
{
	const struct allocation_class *classes = sink->counter.classes.items;

	if (sink->counter.sample_bytes == 0)
		regrowth_count_realloc(&stream->recording->regrowth, &classes[ring->resized_class - 1],
		                       &classes[class_id]);
	ring->resized_class = ring->last_class = 0;
}

NOINLINE static void remember_free(struct process_stream *stream, uint64_t address, uint64_t size)
{
	size_t slot = stream->free_count++ % RECENT_FREES;

	vec_extend(&stream->recent_frees, slot + 1);
	stream->recent_frees.items[slot] = (struct address_range){ address, address + size };
}

/* A vector allocates a larger block, and then frees the old one. */
ALWAYS_INLINE void notice_copy(struct process_stream *stream, const struct event_sink *sink, struct ring_state *ring,
                               const struct block *freed)
{
	const struct allocation_class *classes = sink->counter.classes.items, *older = &classes[freed->class_id];
	bool follows_allocation = ring->last_class != 0;
	const struct allocation_class *newer = &classes[ring->last_class - follows_allocation];

	if (unlikely(follows_allocation &
	             regrowth_is_likely(older, newer, freed->address == ring->block_before_last)) &&
	    sink->counter.sample_bytes == 0)
		regrowth_count_copy(&stream->recording->regrowth, &stream->recording->catalog, older, newer);
	ring->last_class = 0;
}

ALWAYS_INLINE bool allocate(struct process_stream *stream, struct event_sink *sink,
                            const struct block_event_record *event)
{
	struct block *slot = block_table_slot(&stream->blocks, event->address);

	if (unlikely(slot->address != 0)) {
		close_missed(stream, sink, slot);
		block_table_remove(&stream->blocks, slot);
		slot = block_table_slot(&stream->blocks, event->address);
	}

	uint32_t class_id = event_sink_allocate(sink, event->key);

	if (unlikely(class_id == NO_CLASS) && (class_id = allocate_new_class(stream, sink, event)) == NO_CLASS)
		return false;
	if (event->is_freed_at_once)
		event_sink_free(sink, class_id, sink->counter.tick, sink->counter.sample_bytes == 0);
	else
		block_table_put(&stream->blocks, slot, (struct block){ event->address, class_id, sink->counter.tick });
	if (unlikely(!stream->is_seen_from_start) && event->is_freed_at_once)
		remember_free(stream, event->address, event->size);
	event->ring->block_before_last = event->ring->first->last_block;
	event->ring->first->last_block = event->address;
	event->ring->last_class = (class_id + 1) * !event->is_freed_at_once;
	if (unlikely(event->ring->resized_class))
		end_resize(stream, sink, event->ring, class_id);
	return true;
}

ALWAYS_INLINE void release(struct event_sink *sink, struct ring_state *ring, const struct block *block)
{
	/* Another thread may have freed this thread's last block and been given its address. */
	bool temporary = ring->first->last_block == block->address &&
	                 sink->counter.classes.items[block->class_id].thread == ring->thread &&
	                 sink->counter.sample_bytes == 0;

	event_sink_free(sink, block->class_id, block->tick, temporary);
}

static void end_pending_free(struct process_stream *stream, struct event_sink *sink,
                             const struct block_event_record *event)
{
	struct ring_state *ring = event->ring;
	size_t index = ring->pending_frees.count;

	while (index > 0 && ring->pending_frees.items[index - 1].address != event->address)
		index--;
	if (index == 0)
		return;

	struct block block = ring->pending_frees.items[index - 1];

	ring->pending_frees.items[index - 1] = ring->pending_frees.items[--ring->pending_frees.count];
	if (event->tag == RECORD_FREE_CANCEL) {
		block_table_put(&stream->blocks, block_table_slot(&stream->blocks, block.address), block);
		return;
	}
	release(sink, ring, &block);
	ring->resized_class = event->tag == RECORD_FREE_COMMIT ? block.class_id + 1 : 0;
}

ALWAYS_INLINE bool apply(struct process_stream *stream, struct event_sink *sink, const struct block_event_record *event)
{
	if (unlikely(event->address == 0))
		return process_stream_reject(stream, "a record is malformed");
	if (event->tag == RECORD_ALLOCATE)
		return allocate(stream, sink, event);
	if (likely(event->tag == RECORD_FREE) || event->tag == RECORD_FREE_BEGIN) {
		struct block *slot = block_table_slot(&stream->blocks, event->address);

		/* A block from before the recording, or from before a fork, is in no ledger. */
		if (slot->address == 0) {
			older_frees_add(&stream->older_frees, event->size);
			return true;
		}
		if (likely(event->tag == RECORD_FREE)) {
			if (unlikely(!stream->is_seen_from_start))
				remember_free(stream, slot->address, sink->counter.classes.items[slot->class_id].size);
			notice_copy(stream, sink, event->ring, slot);
			release(sink, event->ring, slot);
		} else if (event->ring->pending_frees.count < MAX_PENDING_FREES) {
			vec_push(&event->ring->pending_frees, *slot);
		} else {
			close_missed(stream, sink, slot);
		}
		block_table_remove(&stream->blocks, slot);
		return true;
	}
	if (event->tag != RECORD_FREE_COMMIT && event->tag != RECORD_FREE_CANCEL && event->tag != RECORD_FREE_END)
		return process_stream_reject(stream, "a record is malformed");
	end_pending_free(stream, sink, event);
	return true;
}

bool block_batch_apply(struct block_batch *batch)
{
	struct process_stream *stream = batch->stream;
	struct event_sink *sink = &stream->recording->sinks[LEDGER_HEAP];
	const struct block_event_record *event = batch->events, *end = event + batch->count;

	if (batch->count == 0)
		return true;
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
