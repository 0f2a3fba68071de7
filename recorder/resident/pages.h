/* Which pages of a process are resident, and how much of each its live blocks fill. */
#pragma once
#include "recorder/resident/layout.h"

/* A kernel with larger pages simply makes several of these resident at once. */
enum { PAGE_BYTES = 4096, WINDOW_PAGES = 64, WINDOW_BYTES = WINDOW_PAGES * PAGE_BYTES };

struct page {
	uint32_t stack, size; /* of the lowest block in the page; a larger size is cut to fit */
	uint16_t lowest_offset;
	uint16_t live_bytes, used_bytes; /* as requested; with malloc's overhead */
	bool resident;
	bool packed; /* some block here does not start where one with a mapping of its own would */
};

/* Only windows with a resident page exist, so address space that is merely reserved costs nothing. */
struct page_table {
	VEC(uint64_t) windows;  /* their addresses, ascending */
	VEC(struct page) pages; /* WINDOW_PAGES for each window */
	struct idmap window_of_address;
};

enum page_source {
	PAGES_BY_SCAN,    /* the PAGEMAP_SCAN ioctl of Linux 6.7, which skips holes */
	PAGES_BY_PAGEMAP, /* eight bytes for each page, resident or not */
	PAGES_BY_GUESS,   /* the first of each region, as many as smaps counted */
};

/* Fills a zeroed table from the first source that works, starting at `source`. Returns the bytes that were guessed. */
uint64_t page_table_read(struct page_table *table, pid_t pid, const struct layout *layout, enum page_source source);

/* Enters the subject's live blocks, and adds their number and size to the facts. */
void page_table_add_blocks(struct page_table *table, const struct resident_subject *subject, uint64_t *facts);

/* The index of the first page at or after the address, which may be the number of pages. */
size_t page_table_find(const struct page_table *table, uint64_t address);

void page_table_destroy(struct page_table *table);
