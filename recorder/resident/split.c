#include "recorder/resident/split.h"

#include "common/base/procfs.h"
#include "common/base/sorted.h"

enum { MAX_PINNING_STACKS = 1000, STACK_CACHE_BYTES = 40 << 20 };

/* One stretch of an arena, in which free space lies below the next live block. */
struct heap {
	const struct owned_range *span;
	const struct page *lowest_used; /* NULL if it is all free */
	uint64_t free_bytes;
	uint64_t top_bytes; /* in free pages above its last live block */
	bool continued;     /* by another heap of its arena, which has been looked at */
};

struct page_counter {
	const struct resident_subject *subject;
	const struct page_table *table;
	struct resident_snapshot *snapshot;
	uint64_t *parts, *facts;
	VEC(struct heap) heaps; /* ascending */
	struct idmap pin_of_stack;
};

struct page_range {
	const struct page *first, *end;
};

static struct page_range pages_between(const struct page_table *table, uint64_t start, uint64_t end)
{
	return (struct page_range){ table->pages.items + page_table_find(table, start),
		                    table->pages.items + page_table_find(table, end) };
}

/* A block that is larger than the free space that it holds is no cause of it. */
static void charge(struct page_counter *counter, const struct page *holder, uint64_t free_bytes)
{
	struct resident_snapshot *snapshot = counter->snapshot;

	if (free_bytes <= page_lowest_size(holder))
		return;

	uint32_t row = idmap_get(&counter->pin_of_stack, page_lowest_stack(holder));

	if (!row) {
		vec_push(&snapshot->pinning, (struct pinning_stack){ .stack = page_lowest_stack(holder) });
		row = snapshot->pinning.count;
		idmap_put(&counter->pin_of_stack, page_lowest_stack(holder), row);
	}
	snapshot->pinning.items[row - 1].pinned_bytes += free_bytes;
}

static void count_heap(struct page_counter *counter, const struct owned_range *span, struct page_range pages)
{
	struct heap heap = { .span = span };

	for (const struct page *page = pages.first; page < pages.end; page++) {
		uint64_t free_bytes = page->resident ? PAGE_BYTES - page->used_bytes : 0;

		heap.free_bytes += free_bytes;
		if (page->used_bytes == 0) {
			heap.top_bytes += free_bytes;
			counter->facts[FACT_FREE_PAGE_BYTES] += free_bytes;
			continue;
		}
		/* Only glibc's arenas are held up by a block above; other allocators give back any free page. */
		charge(counter, page, free_bytes + (counter->subject->glibc_malloc ? heap.top_bytes : 0));
		heap.top_bytes = 0;
		heap.lowest_used = heap.lowest_used ? heap.lowest_used : page;
		if (!page->resident)
			continue;
		counter->parts[PART_HEAP_LIVE] += page->live_bytes;
		counter->parts[PART_HEAP_OVERHEAD] += page->used_bytes - page->live_bytes;
		if (page_lowest_size(page) >= LARGE_BLOCK_BYTES)
			counter->facts[FACT_LARGE_IN_ARENA_BYTES] += page->live_bytes;
	}
	counter->parts[PART_HEAP_FREE] += heap.free_bytes;
	vec_push(&counter->heaps, heap);
}

/* Outside the arenas, a block has its pages to itself. */
static void count_outside_heap(struct page_counter *counter, const struct owned_range *span, struct page_range pages)
{
	static const enum resident_part part_of_owner[] = {
		[OWNER_UNKNOWN] = PART_OTHER, [OWNER_STATIC_DATA] = PART_OTHER, [OWNER_TRACER_DATA] = PART_TRACER,
		[OWNER_STACK] = PART_STACK,   [OWNER_MAPPED] = PART_MAPPED,     [OWNER_TRACER] = PART_TRACER,
		[OWNER_HEAP] = PART_OTHER,
	};
	bool takes_blocks = span->owner != OWNER_TRACER && span->owner != OWNER_MAPPED, before_blocks = true;

	for (const struct page *page = pages.first; page < pages.end; page++) {
		if (!page->resident)
			continue;
		if (page->used_bytes > 0 && takes_blocks) {
			counter->parts[PART_HEAP_LIVE] += page->live_bytes;
			counter->parts[PART_HEAP_OVERHEAD] += PAGE_BYTES - page->live_bytes;
			counter->facts[FACT_OWN_MAPPING_BYTES] += page->live_bytes;
			before_blocks = false;
			continue;
		}
		counter->parts[part_of_owner[span->owner]] += PAGE_BYTES;
		if (span->owner == OWNER_STATIC_DATA && before_blocks)
			counter->facts[FACT_STATIC_DATA_BYTES] += PAGE_BYTES;
	}
	counter->facts[FACT_STACK_COUNT] += span->owner == OWNER_STACK;
}

static bool has_blocks(struct page_range pages, bool packed_only)
{
	for (const struct page *page = pages.first; page < pages.end; page++)
		if (packed_only ? page->packed : page->used_bytes > 0)
			return true;
	return false;
}

/* When brk fails, glibc's main arena goes on in plain mappings, which can be told only by their blocks. */
static bool is_glibc_heap(const struct owned_range *span, struct page_range pages)
{
	return span->owner == OWNER_HEAP ||
	       ((span->owner == OWNER_UNKNOWN || span->owner == OWNER_STATIC_DATA) && has_blocks(pages, true));
}

static void count_region(struct page_counter *counter, const struct memory_layout *layout, const struct region *region)
{
	bool glibc = counter->subject->glibc_malloc;
	bool is_other_heap = !glibc && has_blocks(pages_between(counter->table, region->start, region->end), false);

	for (size_t i = 0; i < region->span_count; i++) {
		const struct owned_range *span = &layout->spans.items[region->first_span + i];
		struct page_range pages = pages_between(counter->table, span->start, span->end);

		if (glibc ? is_glibc_heap(span, pages) : is_other_heap && span->owner != OWNER_TRACER)
			count_heap(counter, span, pages);
		else
			count_outside_heap(counter, span, pages);
	}
}

static int heap_starts_at(const void *address, const void *heap)
{
	return COMPARE(*(const uint64_t *)address, ((const struct heap *)heap)->span->start);
}

/* Thread heaps are chained by their headers. The main arena is split only by the program's own sbrk or madvise. */
static struct heap *heap_below(struct page_counter *counter, struct heap *heap)
{
	if (heap->span->arena == 0)
		return heap > counter->heaps.items && heap[-1].span->arena == 0 &&
		                       heap[-1].span->end == heap->span->start
		               ? heap - 1
		               : NULL;
	return bsearch(&heap->span->previous_heap, counter->heaps.items, counter->heaps.count, sizeof(*heap),
	               heap_starts_at);
}

/* An arena shrinks from its last heap, so one block there holds all the free heaps before it. */
static void charge_lower_heaps(struct page_counter *counter)
{
	vec_for(heap, &counter->heaps) {
		if (!heap->lowest_used)
			continue;

		uint64_t held_bytes = 0;
		struct heap *below = heap_below(counter, heap);

		for (; below && !below->continued; below = below->lowest_used ? NULL : heap_below(counter, below)) {
			held_bytes += below->top_bytes;
			below->continued = true;
		}
		charge(counter, heap->lowest_used, held_bytes);
	}
}

static int by_arena(const void *left, const void *right)
{
	return COMPARE(((const struct heap *)left)->span->arena, ((const struct heap *)right)->span->arena);
}

static void count_arenas(struct page_counter *counter)
{
	uint64_t *facts = counter->facts, arena = 0, arena_free_bytes = 0;

	facts[FACT_ARENA_COUNT] = 1;
	vec_sort(&counter->heaps, by_arena);
	vec_for(heap, &counter->heaps) {
		if (heap->span->arena != arena) {
			arena = heap->span->arena;
			arena_free_bytes = 0;
			facts[FACT_ARENA_COUNT]++;
		}
		arena_free_bytes += heap->free_bytes;
		facts[FACT_LARGEST_ARENA_FREE_BYTES] = MAX(facts[FACT_LARGEST_ARENA_FREE_BYTES], arena_free_bytes);
		facts[FACT_THREAD_ARENA_FREE_BYTES] += arena ? heap->free_bytes : 0;
		facts[FACT_FREE_TOP_BYTES] += heap->continued ? 0 : heap->top_bytes;
	}
}

/* Takes up to `wanted` bytes from a part. */
static uint64_t take(uint64_t *part, double wanted)
{
	uint64_t taken = wanted < (double)*part ? (uint64_t)wanted : *part;

	*part -= taken;
	return taken;
}

/* Where the unsampled blocks lie is not known, so nothing can be said of free pages or of what pins them. */
static void estimate_unsampled_blocks(struct page_counter *counter)
{
	uint64_t *parts = counter->parts, in_arenas = take(&parts[PART_HEAP_FREE], counter->table->unsampled_bytes);
	uint64_t mappable = parts[PART_OTHER] - counter->facts[FACT_STATIC_DATA_BYTES];
	uint64_t in_own_mappings = take(&mappable, counter->table->unsampled_bytes - (double)in_arenas);

	parts[PART_OTHER] -= in_own_mappings;
	parts[PART_HEAP_LIVE] += in_arenas + in_own_mappings;
	parts[PART_HEAP_OVERHEAD] += take(&parts[PART_HEAP_FREE], counter->table->unsampled_overhead);
	counter->facts[FACT_HEAP_IS_ESTIMATED] = 1;
	counter->facts[FACT_THREAD_ARENA_FREE_BYTES] = counter->facts[FACT_LARGEST_ARENA_FREE_BYTES] = 0;
	counter->facts[FACT_FREE_PAGE_BYTES] = counter->facts[FACT_FREE_TOP_BYTES] = 0;
	vec_free(&counter->snapshot->pinning);
}

/* What looks free may be blocks that were never recorded. Only the rest is called free. */
static void discount_unknown_blocks(struct page_counter *counter)
{
	static const enum resident_fact shares_of_free[] = { FACT_THREAD_ARENA_FREE_BYTES,
		                                             FACT_LARGEST_ARENA_FREE_BYTES, FACT_FREE_PAGE_BYTES,
		                                             FACT_FREE_TOP_BYTES };
	const struct resident_subject *subject = counter->subject;
	uint64_t *free_bytes = &counter->parts[PART_HEAP_FREE];
	uint64_t unknown = subject->knows_all_blocks ? MIN(subject->inherited_bytes, *free_bytes) : *free_bytes;

	counter->facts[FACT_BLOCKS_UNKNOWN] = !subject->knows_all_blocks || subject->inherited_bytes > 0;
	counter->facts[FACT_UNSPLIT_HEAP_BYTES] = unknown;
	counter->parts[PART_OTHER] += unknown;
	*free_bytes -= unknown;
	for (size_t i = 0; i < LENGTH(shares_of_free); i++)
		counter->facts[shares_of_free[i]] = MIN(counter->facts[shares_of_free[i]], *free_bytes);
	if (unknown > *free_bytes / 4)
		vec_free(&counter->snapshot->pinning);
}

static int by_pinned_bytes(const void *left, const void *right)
{
	const struct pinning_stack *a = left, *b = right;

	return COMPARE(b->pinned_bytes, a->pinned_bytes) ?: COMPARE(a->stack, b->stack);
}

static void count_pages(struct resident_snapshot *snapshot, const struct resident_subject *subject,
                        const struct memory_layout *layout, const struct page_table *table)
{
	struct page_counter counter = {
		.subject = subject,
		.table = table,
		.snapshot = snapshot,
		.parts = snapshot->part_bytes,
		.facts = snapshot->facts.items,
	};

	for (size_t i = 0; table->pages.count > 0 && i < layout->regions.count; i++)
		count_region(&counter, layout, &layout->regions.items[i]);
	if (subject->glibc_malloc) {
		charge_lower_heaps(&counter);
		count_arenas(&counter);
	}
	counter.facts[FACT_OTHER_ALLOCATOR] = !subject->glibc_malloc;
	if (subject->sample_bytes)
		estimate_unsampled_blocks(&counter);
	discount_unknown_blocks(&counter);
	vec_sort(&snapshot->pinning, by_pinned_bytes);
	snapshot->pinning.count = MIN(snapshot->pinning.count, MAX_PINNING_STACKS);
	idmap_destroy(&counter.pin_of_stack);
	vec_free(&counter.heaps);
}

/* glibc keeps the stack and data of a joined thread for the next one. Any beyond its cache are of unjoined threads. */
static void count_threads(uint64_t *facts, pid_t pid, const struct memory_layout *layout)
{
	AUTO_FREE VEC(uint64_t) sizes = { 0 };
	uint64_t sum = 0;

	procfs_status_number(pid, "Threads", &facts[FACT_THREAD_COUNT]);
	vec_for(span, &layout->spans)
		if (span->owner == OWNER_STACK)
			vec_push(&sizes, span->end - span->start);
	vec_sort(&sizes, by_leading_number);
	vec_for(size, &sizes) {
		sum += *size;
		facts[FACT_CACHEABLE_STACKS] += sum <= STACK_CACHE_BYTES;
	}
}

bool split_resident_memory(struct resident_snapshot *snapshot, const struct resident_subject *subject,
                           enum page_source source, struct names *names, struct untouched *untouched)
{
	struct page_table table = { 0 };
	struct memory_layout layout;

	*snapshot = (struct resident_snapshot){ .process = subject->process };
	vec_extend(&snapshot->facts, FACT_COUNT);

	bool intact = layout_read(&layout, subject, snapshot, names);

	if (intact) {
		snapshot->facts.items[FACT_GUESSED_BYTES] = page_table_read(&table, subject->pid, &layout, source);
		count_threads(snapshot->facts.items, subject->pid, &layout);
		intact = procfs_live_task(subject->pid) != 0; /* the files of a process that dies just come out short */
	}
	if (intact) {
		page_table_add_blocks(&table, subject, snapshot->facts.items);
		count_pages(snapshot, subject, &layout, &table);
		/* A page that is swapped out is absent too. */
		if (snapshot->facts.items[FACT_GUESSED_BYTES] == 0 && snapshot->facts.items[FACT_SWAPPED_BYTES] == 0)
			untouched_keep(untouched, &table.untouched, resident_snapshot_rss(snapshot));
	} else {
		resident_snapshot_destroy(snapshot);
	}
	page_table_destroy(&table);
	layout_destroy(&layout);
	return intact;
}
