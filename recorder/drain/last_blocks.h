/* A thread's last allocations, which tell its temporaries and the buffers that it grows. */
#pragma once
#include "recorder/drain/block_table.h"
#include "recorder/drain/event_sink.h"

struct last_blocks {
	uint64_t address, address_before;
	uint32_t class_id;      /* plus 1, from an allocation to the next free */
	uint32_t resized_class; /* plus 1, from the end of a realloc's free to its allocation */
};

ALWAYS_INLINE void last_blocks_note_allocation(struct last_blocks *last, uint64_t address, uint32_t class_id)
{
	last->address_before = last->address;
	last->address = address;
	last->class_id = last->resized_class ? 0 : class_id + 1;
	last->resized_class = 0;
}

/* Another thread may have freed this thread's last block and been given its address. */
ALWAYS_INLINE bool last_blocks_free_is_temporary(const struct last_blocks *last, uint64_t address,
                                                 const struct allocation_class *freed, enum thread_id thread)
{
	return (last->address == address) & (freed->thread == thread);
}

/*
 * A vector allocates a larger block, and then frees the old one. Returns the class of such a block, or NO_CLASS. The
 * old one is half or two thirds as large, or came from the same stack just before.
 */
ALWAYS_INLINE uint32_t last_blocks_note_free(struct last_blocks *last, const struct block *freed,
                                             const struct allocation_class *classes, const struct catalog *catalog)
{
	uint32_t class_id = last->class_id ? last->class_id - 1 : freed->class_id;
	const struct allocation_class *older = &classes[freed->class_id], *newer = &classes[class_id];
	uint64_t from = older->size, to = newer->size;
	bool are_adjacent = freed->address == last->address_before;
	/* Without branches, since most frees come here. A string's capacity leaves out its last byte. */
	bool is_likely = (from < to) & ((2 * from - to <= 1) |
	                                ((older->stack == newer->stack) & (are_adjacent | (from + from / 2 == to))));

	last->class_id = 0;
	return unlikely(is_likely) &&
	                       catalog->stacks.items[older->stack].frame == catalog->stacks.items[newer->stack].frame
	               ? class_id
	               : NO_CLASS;
}
