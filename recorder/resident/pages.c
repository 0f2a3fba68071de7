#include "recorder/resident/pages.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "common/base/sorted.h"
#include "common/protocol/limits.h"
#include "common/protocol/sampling.h"
#include "recorder/pagemap.h"

/* The kernel's interface, spelled out because headers older than Linux 6.7 lack it. */
struct scan_run {
	uint64_t start, end, categories;
};

struct scan_request {
	uint64_t size, flags, start, end, walk_end, runs, run_capacity, max_pages;
	uint64_t inverted, required, any_of, returned;
};

#define SCAN_IOCTL _IOWR('f', 16, struct scan_request)

enum { SCAN_PRESENT = 1 << 3, SCAN_ZERO_PAGE = 1 << 5 };

enum {
	RUNS_PER_SCAN = 256,
	ENTRIES_PER_READ = 2048,
	SPARSE_RATIO = 16,      /* pagemap is read for so many times a region's resident size, */
	SPARSE_BYTES = 1 << 28, /* and this much more */
	BLOCKS_PER_BATCH = 64,
	CHUNK_HEADER_BYTES = sizeof(size_t),
	CHUNK_ALIGNMENT = 16,
	MIN_CHUNK_BYTES = 4 * sizeof(size_t),
};

/* Calls come by ascending address. */
static void mark_resident(struct page_table *table, uint64_t start, uint64_t end)
{
	for (uint64_t address = start; address < end; address += PAGE_BYTES) {
		uint64_t window = address - address % WINDOW_BYTES;

		if (table->windows.count == 0 || *vec_last(&table->windows) != window) {
			vec_push(&table->windows, window);
			vec_extend(&table->pages, table->windows.count * WINDOW_PAGES);
			idmap_put(&table->window_of_address, window / WINDOW_BYTES, table->windows.count);
		}
		table->pages.items[table->pages.count - WINDOW_PAGES + (address - window) / PAGE_BYTES].resident = true;
	}
}

/* The part of a region that is still to be examined, and the resident bytes that smaps promised there. */
static void consume(struct page_table *table, struct region *rest, uint64_t start, uint64_t end)
{
	mark_resident(table, start, end);
	rest->rss_bytes -= MIN(rest->rss_bytes, end - start);
	rest->start = end;
}

/* A page that was only read maps the kernel's zero page, and is not part of the RSS. */
static bool scan_region(struct page_table *table, int fd, struct region *rest)
{
	struct scan_run runs[RUNS_PER_SCAN];

	while (rest->start < rest->end) {
		struct scan_request request = {
			.size = sizeof(request),
			.start = rest->start,
			.end = rest->end,
			.runs = (uintptr_t)runs,
			.run_capacity = LENGTH(runs),
			.inverted = SCAN_ZERO_PAGE,
			.required = SCAN_PRESENT | SCAN_ZERO_PAGE,
			.returned = SCAN_PRESENT,
		};
		int count = ioctl(fd, SCAN_IOCTL, &request);

		if (count < 0)
			return false;
		for (int i = 0; i < count; i++)
			consume(table, rest, runs[i].start, runs[i].end);
		if (count < RUNS_PER_SCAN)
			break;
	}
	return true;
}

/* The zero page looks like any shared page here, so only as many of those are believed as smaps counted. */
static bool read_region(struct page_table *table, int fd, struct region *rest)
{
	uint64_t entries[ENTRIES_PER_READ], page = getpagesize();
	uint64_t limit = MIN(rest->end, rest->start + rest->rss_bytes * SPARSE_RATIO + SPARSE_BYTES);

	while (rest->start < limit && rest->rss_bytes > 0) {
		uint64_t address = rest->start;
		size_t count = pagemap_read(fd, address, entries, MIN(LENGTH(entries), (limit - address) / page));

		if (count == 0)
			return false;
		for (size_t i = 0; i < count; i++, address += page) {
			bool exclusive = entries[i] & PAGEMAP_EXCLUSIVE;

			if (!(entries[i] & PAGEMAP_PRESENT) || (!exclusive && rest->shared_bytes < page))
				continue;
			rest->shared_bytes -= exclusive ? 0 : page;
			consume(table, rest, address, address + page);
		}
		rest->start = address;
	}
	return rest->start == rest->end || rest->rss_bytes == 0;
}

uint64_t page_table_read(struct page_table *table, pid_t pid, const struct memory_layout *layout,
                         enum page_source source)
{
	AUTO_CLOSE int fd = source == PAGES_BY_GUESS ? -1 : procfs_open(pid, "pagemap", O_RDONLY);
	uint64_t guessed_bytes = 0;

	vec_for(region, &layout->regions) {
		struct region rest = *region;

		if (rest.rss_bytes >= rest.end - rest.start) {
			mark_resident(table, rest.start, rest.end);
			continue;
		}
		if (fd >= 0 && source == PAGES_BY_SCAN && scan_region(table, fd, &rest))
			continue;
		source = PAGES_BY_PAGEMAP;
		if (fd >= 0 && read_region(table, fd, &rest))
			continue;
		mark_resident(table, rest.start, MIN(rest.end, rest.start + rest.rss_bytes));
		guessed_bytes += rest.rss_bytes;
	}
	return guessed_bytes;
}

size_t page_table_find(const struct page_table *table, uint64_t address)
{
	size_t begun = vec_count_up_to(&table->windows, address);

	if (begun == 0 || address - table->windows.items[begun - 1] >= WINDOW_BYTES)
		return begun * WINDOW_PAGES;
	return (begun - 1) * WINDOW_PAGES + address % WINDOW_BYTES / PAGE_BYTES;
}

/* The bytes that a block keeps from other use. Another allocator's size classes are unknown. */
static struct address_range chunk_of(const struct resident_block *block, bool glibc_malloc)
{
	uint64_t padded = (block->size + CHUNK_HEADER_BYTES + CHUNK_ALIGNMENT - 1) & -(uint64_t)CHUNK_ALIGNMENT;
	uint64_t start = block->address - (glibc_malloc ? CHUNK_HEADER_BYTES : 0);

	return (struct address_range){ start,
		                       start + (glibc_malloc ? MAX(padded, MIN_CHUNK_BYTES) : MAX(block->size, 1)) };
}

static uint64_t bytes_in_page(uint64_t start, uint64_t end, uint64_t page_address)
{
	start = MAX(start, page_address);
	end = MIN(end, page_address + PAGE_BYTES);
	return start < end ? end - start : 0;
}

/* Blocks overlap only if the process has moved on since they were recorded, but a page never holds more than fits. */
ALWAYS_INLINE void add_to_page(struct page *page, const struct resident_block *block, unsigned offset,
                               unsigned live_bytes, unsigned used_bytes)
{
	uint64_t start_in_page = block->address % PAGE_BYTES;
	uint64_t rank = page_rank(offset, block);

	page->lowest = MAX(page->lowest, rank);
	page->live_bytes = MIN(page->live_bytes + live_bytes, PAGE_BYTES);
	page->used_bytes = MIN(page->used_bytes + used_bytes, PAGE_BYTES);
	page->packed |= (start_in_page & (start_in_page - 1)) != 0; /* a mapped block starts at its alignment */
}

static void fill_page(struct page *page, uint64_t page_address, const struct resident_block *block,
                      struct address_range chunk)
{
	add_to_page(page, block, MAX(chunk.start, page_address) - page_address,
	            bytes_in_page(block->address, block->address + block->size, page_address),
	            bytes_in_page(chunk.start, chunk.end, page_address));
}

static struct page *page_at(const struct page_table *table, uint64_t address)
{
	size_t window = idmap_get(&table->window_of_address, address / WINDOW_BYTES);

	return window ? &table->pages.items[(window - 1) * WINDOW_PAGES + address % WINDOW_BYTES / PAGE_BYTES] : NULL;
}

/* Returns the number of pages visited. */
static size_t fill_windows(struct page_table *table, const struct resident_block *block, struct address_range chunk)
{
	size_t first = page_table_find(table, chunk.start), end = page_table_find(table, chunk.end + PAGE_BYTES - 1);

	for (size_t i = first; i < end; i++)
		fill_page(&table->pages.items[i],
		          table->windows.items[i / WINDOW_PAGES] + i % WINDOW_PAGES * PAGE_BYTES, block, chunk);
	return end - first;
}

/* A page that the block shares with a neighbour counts as written, and so does a block too young to have been. */
static void count_untouched(struct page_table *table, const struct resident_block *block)
{
	enum { MIN_AGE_MS = 50 };
	uint64_t start = (block->address + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
	uint64_t end = (block->address + block->size) / PAGE_BYTES * PAGE_BYTES, absent_bytes = end - start;
	struct observation *row = untouched_row(&table->untouched, block->stack);

	for (size_t page = page_table_find(table, start), last = page_table_find(table, end); page < last; page++)
		absent_bytes -= table->pages.items[page].resident ? PAGE_BYTES : 0;
	row->untouched.blocks++;
	row->untouched.held_bytes = MIN(row->untouched.held_bytes + block->size, LIMIT_BLOCK_BYTES);
	if (block->age_ms < MIN_AGE_MS)
		table->untouched.too_young_bytes += absent_bytes;
	else
		row->untouched.untouched_bytes =
			MIN(row->untouched.untouched_bytes + absent_bytes, row->untouched.held_bytes);
}

static void count_unsampled(struct page_table *table, const struct resident_block *block, struct address_range chunk,
                            uint64_t sample_bytes)
{
	double others = sampling_weight(block->size, sample_bytes) - 1;

	table->unsampled_bytes += others * (double)block->size;
	table->unsampled_overhead += others * (double)(chunk.end - chunk.start - block->size);
}

static bool is_plausible(const struct resident_block *block)
{
	return block->address >= PAGE_BYTES && block->address <= INT64_MAX && block->size <= LIMIT_BLOCK_BYTES;
}

void page_table_add_blocks(struct page_table *table, const struct resident_subject *subject, uint64_t *facts)
{
	struct resident_block blocks[BLOCKS_PER_BATCH];
	struct address_range chunks[BLOCKS_PER_BATCH];
	struct page *pages[BLOCKS_PER_BATCH];
	size_t position = 0, count;
	int64_t visits_left = 4 * (int64_t)table->pages.count; /* bounds the time if huge blocks overlap */

	while ((count = subject->next_blocks(subject->context, &position, blocks, LENGTH(blocks))) > 0) {
		/* Blocks come in no order, so the cache misses of a whole batch are overlapped. */
		for (size_t i = 0; i < count; i++) {
			chunks[i] = chunk_of(&blocks[i], subject->glibc_malloc);
			pages[i] = page_at(table, chunks[i].start);
			__builtin_prefetch(pages[i], 1);
		}
		for (size_t i = 0; i < count; i++) {
			struct address_range chunk = chunks[i];
			struct page *page = pages[i];

			if (!is_plausible(&blocks[i]))
				continue;
			facts[FACT_BLOCK_COUNT]++;
			facts[FACT_BLOCK_BYTES] += blocks[i].size;
			if (blocks[i].size >= 2 * (uint64_t)PAGE_BYTES && visits_left > 0)
				count_untouched(table, &blocks[i]);
			if (subject->sample_bytes)
				count_unsampled(table, &blocks[i], chunk, subject->sample_bytes);
			if (page && chunk.start / PAGE_BYTES == (chunk.end - 1) / PAGE_BYTES) {
				add_to_page(page, &blocks[i], chunk.start % PAGE_BYTES, blocks[i].size,
				            chunk.end - chunk.start);
			} else if (chunk.start / WINDOW_BYTES == (chunk.end - 1) / WINDOW_BYTES) {
				for (uint64_t at = chunk.start - chunk.start % PAGE_BYTES; page && at < chunk.end;
				     at += PAGE_BYTES)
					fill_page(page++, at, &blocks[i], chunk);
			} else if (visits_left > 0) {
				visits_left -= (int64_t)fill_windows(table, &blocks[i], chunk);
			}
		}
	}
}

void page_table_destroy(struct page_table *table)
{
	vec_free(&table->windows);
	vec_free(&table->pages);
	idmap_destroy(&table->window_of_address);
	untouched_destroy(&table->untouched);
}
