/* Matches frees to allocations. Events wait in a short batch, while their table entries are prefetched. */
#pragma once
#include "recorder/drain/process_stream.h"

enum { BLOCK_BATCH_EVENTS = 64, BLOCK_BATCH_STACKS = 32, BLOCK_BATCH_FRAMES = 1024 };

struct block_event_record {
	enum record_tag tag;
	bool is_freed_at_once; /* an allocation whose free is the very next event */
	struct ring_state *ring;
	uint64_t address;
	uint64_t key, stack_hash; /* of an allocation */
	uint64_t size;            /* the same; of a free, what the allocator says, or 0 */
};

struct block_batch {
	struct process_stream *stream;
	const struct idmap *class_of_key;
	size_t count;
	struct block_event_record events[BLOCK_BATCH_EVENTS];
	/* The stacks that these may need. */
	size_t stack_count, frame_count;
	uint16_t stack_lengths[BLOCK_BATCH_STACKS];
	struct hashed_frame frames[BLOCK_BATCH_FRAMES];
};

static inline void block_batch_init(struct block_batch *batch, struct process_stream *stream)
{
	batch->stream = stream;
	batch->class_of_key = &stream->recording->sinks[LEDGER_HEAP].class_of_key;
	batch->count = batch->stack_count = batch->frame_count = 0;
}

/* Empties the batch. These return false, with the cause in the stream, at an impossible record. */
bool block_batch_apply(struct block_batch *batch);

bool block_batch_add_stack(struct block_batch *batch, const volatile uint64_t *words, size_t count);

ALWAYS_INLINE bool block_batch_add(struct block_batch *batch, struct ring_state *ring, uint64_t owner,
                                   const struct record *record)
{
	struct block_event_record *event = &batch->events[batch->count];

	if (record->tag == RECORD_FREE && batch->count > 0 && event[-1].address == record->operand &&
	    event[-1].tag == RECORD_ALLOCATE && event[-1].ring == ring) {
		event[-1].is_freed_at_once = true;
		return true;
	}
	if (unlikely(record->tag == RECORD_FREED_SIZE)) {
		ring->next_freed_bytes = record->operand;
		return true;
	}
	batch->count++;
	event->is_freed_at_once = false;
	event->tag = record->tag;
	event->ring = ring;
	event->address = record->operand;
	block_shard_prefetch(block_table_shard(&batch->stream->blocks, event->address), event->address);
	if (record->tag == RECORD_ALLOCATE) {
		event->stack_hash = record->body[0];
		event->size = record->body[1];
		event->key = event_sink_key(owner, event->stack_hash, event->size);
		idmap_prefetch(batch->class_of_key, event->key);
	} else {
		event->size = ring->next_freed_bytes;
	}
	return likely(batch->count < BLOCK_BATCH_EVENTS) || block_batch_apply(batch);
}
