/*
 * A process's live blocks in order of address, to find the one that a pointer leads into. A block is a bit at its
 * start, and its number is the count of the bits before it. That takes no sorting, and about 7 bytes a block.
 */
#pragma once
#include "common/trace/cost_counter.h"
#include "recorder/address_range.h"
#include "recorder/drain/block_table.h"

enum { INDEX_PAGE_BYTES = 4096, INDEX_SEGMENT_PAGES = 512, INDEX_PAGE_WORDS = INDEX_PAGE_BYTES / 8 / 64 };

#define NO_BLOCK UINT32_MAX

/* A page in which blocks start. */
struct index_page {
	uint64_t address;
	uint32_t first_block;
	uint16_t blocks_before[INDEX_PAGE_WORDS];
	uint64_t starts[INDEX_PAGE_WORDS];
};

struct index_segment {
	uint32_t pages_up_to[INDEX_SEGMENT_PAGES]; /* how many index pages lie at or below each of its pages */
};

struct block_index {
	const struct allocation_class *classes;
	unsigned sizes_per_doubling; /* to which the allocator rounds up; 0 for glibc's */
	uint32_t count, *class_ids;
	struct address_range bounds;
	VEC(uint64_t) segment_numbers; /* ascending, with `segments` beside them */
	struct index_segment *segments;
	size_t last_segment;
	VEC(struct index_page) pages;
};

struct indexed_block {
	uint32_t id; /* NO_BLOCK for none */
	uint64_t address;
};

/* Leaves out a pool's blocks. Fails if the blocks are too scattered. Destroy it either way. */
bool block_index_build(struct block_index *index, const struct block_table *table,
                       const struct allocation_class *classes, unsigned sizes_per_doubling);
void block_index_destroy(struct block_index *index);

static inline const struct allocation_class *block_index_class(const struct block_index *index, uint32_t id)
{
	return &index->classes[index->class_ids[id]];
}

/* The last block that starts at or below the address. */
struct indexed_block block_index_floor(struct block_index *index, uint64_t address);

/* Speeds up the search for these words' targets. */
void block_index_prefetch(struct block_index *index, const uint64_t *words, size_t count);

/* The out-of-line part of the next. */
uint32_t block_index_holding(struct block_index *index, uint64_t address);

/* The block that a word points into, or NO_BLOCK. The word's top 16 bits may be a tag. */
static inline uint32_t block_index_target(struct block_index *index, uint64_t word)
{
	uint64_t address = word & (UINT64_MAX >> 16);

	return address - index->bounds.start > index->bounds.end - index->bounds.start
	               ? NO_BLOCK
	               : block_index_holding(index, address);
}

uint64_t block_index_address(const struct block_index *index, uint32_t id);

/* What the program may have written: also the spare bytes that malloc_usable_size() would offer. */
uint64_t block_index_usable_size(const struct block_index *index, uint32_t id);

/* Goes through the blocks in order. Zeroed, it is before the first. */
struct block_cursor {
	size_t page;
	unsigned next_bit;
	struct indexed_block block;
};

bool block_index_next(const struct block_index *index, struct block_cursor *cursor);

/* A cursor whose next block is the last that starts at or below the address, or else the first. */
struct block_cursor block_index_seek(struct block_index *index, uint64_t address);
