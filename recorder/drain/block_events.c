#include "recorder/drain/block_events.h"

#include "common/protocol/limits.h"

/* A realloc that a signal handler jumped out of leaves its block parked for good. */
enum { MAX_PARKED_BLOCKS = 64 };

__attribute__((noinline)) static uint32_t allocate_new_kind(struct source *source, struct book *book,
                                                            const struct block_event_record *event)
{
	uint32_t stack;

	if (event->size > LIMIT_BLOCK_BYTES || event->lane->thread == NO_THREAD)
		source_reject(source, "an allocation is impossible");
	else if (source_stack_of(source, event->stack_hash, &stack))
		return book_allocate_new(book, event->key, event->lane->thread, stack, event->size);
	return NO_KIND;
}

/* The address is in use again, so its block was freed in a way that the shim did not see. */
COLD static void close_missed(struct source *source, struct book *book, const struct block *block)
{
	source->recording->catalog.missed_frees++;
	book_free(book, block->kind, block->tick, false);
}

ALWAYS_INLINE bool allocate(struct source *source, struct book *book, const struct block_event_record *event)
{
	struct block *slot = block_table_slot(&source->blocks, event->address);

	if (unlikely(slot->address != 0)) {
		close_missed(source, book, slot);
		block_table_remove(&source->blocks, slot);
		slot = block_table_slot(&source->blocks, event->address);
	}

	uint32_t kind = book_allocate(book, event->key);

	if (unlikely(kind == NO_KIND) && (kind = allocate_new_kind(source, book, event)) == NO_KIND)
		return false;
	if (event->is_freed_at_once)
		book_free(book, kind, book->tally.tick, book->tally.sample_bytes == 0);
	else
		block_table_put(&source->blocks, slot, (struct block){ event->address, kind, book->tally.tick });
	event->lane->first->last_block = event->address;
	return true;
}

ALWAYS_INLINE void release(struct book *book, struct lane *lane, const struct block *block)
{
	/* Another thread may have freed this thread's last block and been given its address. */
	bool temporary = lane->first->last_block == block->address &&
	                 book->tally.kinds.items[block->kind].thread == lane->thread && book->tally.sample_bytes == 0;

	book_free(book, block->kind, block->tick, temporary);
}

static void settle_parked(struct source *source, struct book *book, const struct block_event_record *event)
{
	struct lane *lane = event->lane;
	size_t index = lane->parked_blocks.count;

	while (index > 0 && lane->parked_blocks.items[index - 1].address != event->address)
		index--;
	if (index == 0)
		return;

	struct block block = lane->parked_blocks.items[index - 1];

	lane->parked_blocks.items[index - 1] = lane->parked_blocks.items[--lane->parked_blocks.count];
	if (event->tag == RECORD_COMMIT)
		release(book, lane, &block);
	else
		block_table_put(&source->blocks, block_table_slot(&source->blocks, block.address), block);
}

ALWAYS_INLINE bool apply(struct source *source, struct book *book, const struct block_event_record *event)
{
	if (unlikely(event->address == 0))
		return source_reject(source, "a record is malformed");
	if (event->tag == RECORD_ALLOCATE)
		return allocate(source, book, event);
	if (likely(event->tag == RECORD_FREE) || event->tag == RECORD_PARK) {
		struct block *slot = block_table_slot(&source->blocks, event->address);

		/* A block from before the recording, or a parent's, is nobody's loss. */
		if (slot->address == 0)
			return true;
		if (likely(event->tag == RECORD_FREE))
			release(book, event->lane, slot);
		else if (event->lane->parked_blocks.count < MAX_PARKED_BLOCKS)
			vec_push(&event->lane->parked_blocks, *slot);
		else
			close_missed(source, book, slot);
		block_table_remove(&source->blocks, slot);
		return true;
	}
	if (event->tag != RECORD_COMMIT && event->tag != RECORD_RESTORE)
		return source_reject(source, "a record is malformed");
	settle_parked(source, book, event);
	return true;
}

bool block_batch_apply(struct block_batch *batch)
{
	struct source *source = batch->source;
	struct book *book = &source->recording->books[LEDGER_HEAP];
	const struct block_event_record *event = batch->events, *end = event + batch->count;

	if (batch->count == 0)
		return true;
	source->record_count += batch->count;
	batch->count = 0;
	book_catch_up(book, source->recording->tick);
	while (event < end && apply(source, book, event))
		event++;
	recording_flush_if_full(source->recording, book);
	return event == end && !source->recording->is_at_limit &&
	       (book->tally.live_bytes < LIMIT_LIVE_BYTES || source_reject(source, "its sizes are impossible"));
}
