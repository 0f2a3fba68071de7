/* Which pages of a process are resident, and how much of each its live blocks fill. */
#pragma once
#include "common/protocol/limits.h"
#include "recorder/resident/layout.h"

/* A kernel with larger pages simply makes several of these resident at once. */
enum { PAGE_BYTES = 4096, WINDOW_PAGES = 64, WINDOW_BYTES = WINDOW_PAGES * PAGE_BYTES };

struct page {
	uint64_t lowest;                 /* the page_rank() of its lowest block */
	uint16_t live_bytes, used_bytes; /* as requested; with malloc's overhead */
	bool resident;
	bool packed; /* some block here does not start where one with a mapping of its own would */
};

enum { RANK_STACK_BITS = 28, RANK_SIZE_BITS = 24, RANK_MAX_SIZE = (1 << RANK_SIZE_BITS) - 1 };

_Static_assert(LIMIT_TABLE_ENTRIES <= 1 << RANK_STACK_BITS, "a stack must fit in a rank");

/* Higher for a lower block, and carries its stack and size, so that one branch-free maximum keeps all three. */
static inline uint64_t page_rank(unsigned offset, const struct resident_block *block)
{
	uint64_t place_and_size =
		(uint64_t)(PAGE_BYTES - 1 - offset) << RANK_SIZE_BITS | MIN(block->size, RANK_MAX_SIZE);

	return place_and_size << RANK_STACK_BITS | block->stack;
}

static inline uint32_t page_lowest_stack(const struct page *page)
{
	return page->lowest & ((1 << RANK_STACK_BITS) - 1);
}

static inline uint64_t page_lowest_size(const struct page *page)
{
	return page->lowest >> RANK_STACK_BITS & RANK_MAX_SIZE;
}

/* Only windows with a resident page exist, so address space that is merely reserved costs nothing. */
struct page_table {
	VEC(uint64_t) windows;  /* their addresses, ascending */
	VEC(struct page) pages; /* WINDOW_PAGES for each window */
	struct idmap window_of_address;

	/* From page_table_add_blocks() */
	struct untouched untouched;
	double unsampled_bytes, unsampled_overhead; /* of the blocks that the samples stand for */
};

enum page_source {
	PAGES_BY_SCAN,    /* the PAGEMAP_SCAN ioctl of Linux 6.7, which skips holes */
	PAGES_BY_PAGEMAP, /* eight bytes for each page, resident or not */
	PAGES_BY_GUESS,   /* the first of each region, as many as smaps counted */
};

/* Fills a zeroed table from the first source that works, starting at `source`. Returns the bytes that were guessed. */
uint64_t page_table_read(struct page_table *table, pid_t pid, const struct memory_layout *layout,
                         enum page_source source);

/* Enters the subject's live blocks, and adds their number and size to the facts. */
void page_table_add_blocks(struct page_table *table, const struct resident_subject *subject, uint64_t *facts);

/* The index of the first page at or after the address, which may be the number of pages. */
size_t page_table_find(const struct page_table *table, uint64_t address);

void page_table_destroy(struct page_table *table);
