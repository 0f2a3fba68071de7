#include "recorder/leaks/block_index.h"

#include "common/base/sorted.h"

enum {
	GRANULE_BYTES = 8,
	SEGMENT_BYTES = INDEX_SEGMENT_PAGES * INDEX_PAGE_BYTES,
	MAX_SEGMENTS = 1 << 19, /* a terabyte */
	BATCH_BLOCKS = 256,
	ADDRESS_BITS = 48,
};

/* The table has its blocks in no order, so each pass takes a batch and overlaps its cache misses. */
static size_t next_batch(const struct block_table *table, size_t *position, struct block batch[BATCH_BLOCKS])
{
	size_t count = 0;
	struct block *slots;

	for (size_t left; count < BATCH_BLOCKS && (left = block_table_slots_from(table, *position, &slots)) > 0;) {
		size_t slot = 0;

		for (; slot < left && count < BATCH_BLOCKS; slot++) {
			uint64_t address = slots[slot].address;

			batch[count] = slots[slot];
			count += (address != 0) & (address >> ADDRESS_BITS == 0) & (address % GRANULE_BYTES == 0);
		}
		*position += slot;
	}
	return count;
}

static uint32_t *page_entry(const struct block_index *index, const struct idmap *places, uint64_t address)
{
	return &index->segments[idmap_get(places, address / SEGMENT_BYTES) - 1]
	                .pages_up_to[address % SEGMENT_BYTES / INDEX_PAGE_BYTES];
}

/* `places` maps a segment's number to its place, plus 1. */
static bool find_pages(struct block_index *index, const struct block_table *table, struct idmap *places)
{
	struct segment_pages {
		uint64_t number, used[INDEX_SEGMENT_PAGES / 64];
	};
	AUTO_FREE VEC(struct segment_pages) found = { 0 };
	size_t page_count = 0;
	struct block batch[BATCH_BLOCKS];

	for (size_t position = 0, count; (count = next_batch(table, &position, batch)) > 0;) {
		for (size_t i = 0; i < count; i++) {
			uint64_t number = batch[i].address / SEGMENT_BYTES;
			size_t page = batch[i].address % SEGMENT_BYTES / INDEX_PAGE_BYTES;

			vec_item_for(&found, places, number, (struct segment_pages){ .number = number })
				->used[page / 64] |= UINT64_C(1) << page % 64;
		}
		if (found.count > MAX_SEGMENTS)
			return false;
	}
	vec_sort(&found, by_leading_number);
	vec_for(segment, &found)
		for (size_t word = 0; word < LENGTH(segment->used); word++)
			page_count += __builtin_popcountll(segment->used[word]);
	vec_reserve(&index->pages, page_count);
	prefer_huge_pages(index->pages.items, page_count * sizeof(*index->pages.items));
	index->segments = xcalloc(found.count + 1, sizeof(*index->segments));
	vec_for(segment, &found) {
		vec_push(&index->segment_numbers, segment->number);
		idmap_put(places, segment->number, index->segment_numbers.count);
		for (size_t page = 0; page < INDEX_SEGMENT_PAGES; page++) {
			if (segment->used[page / 64] >> page % 64 & 1)
				vec_push(&index->pages,
				         (struct index_page){ .address = segment->number * SEGMENT_BYTES +
				                                         page * INDEX_PAGE_BYTES });
			index->segments[segment - found.items].pages_up_to[page] = index->pages.count;
		}
	}
	return true;
}

static unsigned bit_of(uint64_t address)
{
	return address % INDEX_PAGE_BYTES / GRANULE_BYTES;
}

/* How many blocks start below that bit. */
static uint32_t blocks_below(const struct index_page *page, unsigned bit)
{
	return page->first_block + page->blocks_before[bit / 64] +
	       __builtin_popcountll(page->starts[bit / 64] & ((UINT64_C(1) << bit % 64) - 1));
}

/* First sets each block's bit. Called again once the blocks are numbered, it stores their classes. */
static void enter_blocks(struct block_index *index, const struct block_table *table, const struct idmap *places)
{
	struct block batch[BATCH_BLOCKS];
	struct index_page *pages[BATCH_BLOCKS];
	uint32_t ids[BATCH_BLOCKS];

	for (size_t position = 0, count; (count = next_batch(table, &position, batch)) > 0;) {
		for (size_t i = 0; i < count; i++) {
			pages[i] = &index->pages.items[*page_entry(index, places, batch[i].address) - 1];
			__builtin_prefetch(&pages[i]->starts[bit_of(batch[i].address) / 64]);
			__builtin_prefetch(&pages[i]->first_block);
		}
		for (size_t i = 0; i < count && !index->class_ids; i++)
			pages[i]->starts[bit_of(batch[i].address) / 64] |= UINT64_C(1) << bit_of(batch[i].address) % 64;
		for (size_t i = 0; i < count && index->class_ids; i++)
			__builtin_prefetch(&index->class_ids[ids[i] = blocks_below(pages[i], bit_of(batch[i].address))],
			                   1);
		for (size_t i = 0; i < count && index->class_ids; i++)
			index->class_ids[ids[i]] = batch[i].class_id;
	}
}

bool block_index_build(struct block_index *index, const struct block_table *table,
                       const struct allocation_class *classes, unsigned sizes_per_doubling)
{
	AUTO_IDMAP places = { 0 };

	*index = (struct block_index){ classes, sizes_per_doubling, .bounds = { UINT64_MAX, UINT64_MAX } };
	if (block_table_count(table) >= NO_BLOCK || !find_pages(index, table, &places))
		return false;
	enter_blocks(index, table, &places);
	vec_for(page, &index->pages) {
		page->first_block = index->count;
		for (int word = 0; word < INDEX_PAGE_WORDS; word++) {
			page->blocks_before[word] = index->count - page->first_block;
			index->count += __builtin_popcountll(page->starts[word]);
		}
	}
	index->class_ids = xcalloc((size_t)index->count + 1, sizeof(*index->class_ids));
	prefer_huge_pages(index->class_ids, index->count * sizeof(*index->class_ids));
	enter_blocks(index, table, &places);
	if (index->count > 0)
		index->bounds = (struct address_range){ block_index_address(index, 0),
			                                block_index_address(index, index->count - 1) +
			                                        block_index_class(index, index->count - 1)->size };
	return true;
}

void block_index_destroy(struct block_index *index)
{
	free(index->class_ids);
	free(index->segments);
	vec_free(&index->segment_numbers);
	vec_free(&index->pages);
}

/* How many index pages lie at or below the address. */
static uint32_t pages_up_to(struct block_index *index, uint64_t address)
{
	uint64_t number = address / SEGMENT_BYTES;

	if (index->count == 0)
		return 0;
	if (index->segment_numbers.items[index->last_segment] != number) {
		/* In one large heap the segments have no gaps. */
		size_t guess = index->last_segment + (number - index->segment_numbers.items[index->last_segment]);
		size_t count = guess < index->segment_numbers.count && index->segment_numbers.items[guess] == number
		                       ? guess + 1
		                       : vec_count_up_to(&index->segment_numbers, number);

		if (count == 0 || index->segment_numbers.items[count - 1] != number)
			return count == 0 ? 0 : index->segments[count - 1].pages_up_to[INDEX_SEGMENT_PAGES - 1];
		index->last_segment = count - 1;
	}
	return index->segments[index->last_segment].pages_up_to[address % SEGMENT_BYTES / INDEX_PAGE_BYTES];
}

void block_index_prefetch(struct block_index *index, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t number = words[i] - index->bounds.start > index->bounds.end - index->bounds.start
		                          ? 0
		                          : pages_up_to(index, words[i]);

		if (number == 0)
			continue;
		__builtin_prefetch(&index->pages.items[number - 1]);
		__builtin_prefetch(&index->pages.items[number - 1].starts[bit_of(words[i]) / 64]);
	}
}

struct indexed_block block_index_floor(struct block_index *index, uint64_t address)
{
	for (uint32_t number = pages_up_to(index, address); number > 0; number--) {
		const struct index_page *page = &index->pages.items[number - 1];
		unsigned last = bit_of(MIN(address, page->address + INDEX_PAGE_BYTES - 1));
		uint64_t mask = UINT64_MAX >> (63 - last % 64);

		for (unsigned word = last / 64 + 1; word-- > 0; mask = UINT64_MAX) {
			if ((page->starts[word] & mask) == 0)
				continue;

			unsigned bit = word * 64 + 63 - __builtin_clzll(page->starts[word] & mask);

			return (struct indexed_block){ blocks_below(page, bit),
				                       page->address + (uint64_t)bit * GRANULE_BYTES };
		}
	}
	return (struct indexed_block){ NO_BLOCK, 0 };
}

uint32_t block_index_holding(struct block_index *index, uint64_t address)
{
	enum { ARRAY_COUNT_BYTES = 8 };
	struct indexed_block block = block_index_floor(index, address);

	if (block.id == NO_BLOCK || block.address == address)
		return block.id;

	uint64_t size = block_index_class(index, block.id)->size;

	/* new T[0] returns the end of a block that holds only the count. */
	return address - block.address < size + (size == ARRAY_COUNT_BYTES) ? block.id : NO_BLOCK;
}

uint64_t block_index_address(const struct block_index *index, uint32_t id)
{
	size_t low = 0;

	for (size_t high = index->pages.count; high - low > 1;) {
		size_t middle = low + (high - low) / 2;

		*(index->pages.items[middle].first_block <= id ? &low : &high) = middle;
	}

	const struct index_page *page = &index->pages.items[low];
	unsigned word = INDEX_PAGE_WORDS - 1;

	while (page->first_block + page->blocks_before[word] > id)
		word--;

	uint64_t starts = page->starts[word];

	for (uint32_t skipped = page->first_block + page->blocks_before[word]; skipped < id; skipped++)
		starts &= starts - 1;
	return page->address + ((uint64_t)word * 64 + __builtin_ctzll(starts)) * GRANULE_BYTES;
}

uint64_t block_index_usable_size(const struct block_index *index, uint32_t id)
{
	enum { GLIBC_HEADER = 8, GLIBC_ALIGNMENT = 16, GLIBC_SMALLEST = 24 };
	uint64_t size = block_index_class(index, id)->size;

	if (index->sizes_per_doubling == 0)
		return MAX(((size + GLIBC_HEADER + GLIBC_ALIGNMENT - 1) & -(uint64_t)GLIBC_ALIGNMENT) - GLIBC_HEADER,
		           (uint64_t)GLIBC_SMALLEST);

	uint64_t step = size <= GRANULE_BYTES
	                        ? GRANULE_BYTES
	                        : MAX((UINT64_C(1) << histogram_bucket(size - 1)) / 2 / index->sizes_per_doubling,
	                              (uint64_t)GLIBC_ALIGNMENT);

	return (size + step - 1) & -step;
}

bool block_index_next(const struct block_index *index, struct block_cursor *cursor)
{
	for (; cursor->page < index->pages.count; cursor->page++, cursor->next_bit = 0) {
		const struct index_page *page = &index->pages.items[cursor->page];

		for (unsigned bit = cursor->next_bit; bit < INDEX_PAGE_WORDS * 64; bit = (bit | 63) + 1) {
			uint64_t rest = page->starts[bit / 64] >> bit % 64;

			if (rest == 0)
				continue;
			bit += __builtin_ctzll(rest);
			cursor->block = (struct indexed_block){ blocks_below(page, bit),
				                                page->address + (uint64_t)bit * GRANULE_BYTES };
			cursor->next_bit = bit + 1;
			return true;
		}
	}
	return false;
}

struct block_cursor block_index_seek(struct block_index *index, uint64_t address)
{
	struct indexed_block block = block_index_floor(index, address);

	if (block.id == NO_BLOCK)
		return (struct block_cursor){ 0 };
	return (struct block_cursor){ pages_up_to(index, block.address) - 1, .next_bit = bit_of(block.address) };
}
