#include "recorder/drain/block_table.h"

#include <assert.h>

#include "common/base/memory.h"

enum { FIRST_BITS = 8, CACHED_BITS = 15, LARGE_BITS = 22 };

static void allocate(struct block_shard *shard, unsigned bits)
{
	unsigned table_bits = bits + shard->sibling_bits;

	shard->slots = xcalloc((size_t)1 << bits, sizeof(*shard->slots));
	shard->mask = ((size_t)1 << bits) - 1;
	shard->shift = 64 - bits;
	/* A collision costs a mispredicted branch, so small tables are sparse. Large ones save memory instead. */
	shard->max_count = shard->mask / 8 *
	                   (bits < CACHED_BITS - shard->sibling_bits / 2 ? 1
	                    : table_bits < LARGE_BITS                    ? 4
	                                                                 : 6);
}

void block_table_init(struct block_table *table)
{
	*table = (struct block_table){ xcalloc(1, sizeof(*table->shards)), 1 };
	allocate(table->shards, FIRST_BITS);
}

void block_table_destroy(struct block_table *table)
{
	for (unsigned shard = 0; shard < table->shard_count; shard++)
		free(table->shards[shard].slots);
	free(table->shards);
	*table = (struct block_table){ 0 };
}

COLD void block_shard_grow(struct block_shard *shard)
{
	struct block_shard old = *shard;

	assert(old.count <= old.mask); /* a search ends only at an empty slot */
	allocate(shard, 64 - old.shift + 1);
	for (size_t index = 0; index <= old.mask; index++)
		if (old.slots[index].address != 0)
			*block_shard_slot(shard, old.slots[index].address) = old.slots[index];
	free(old.slots);
}

void block_table_split(struct block_table *table)
{
	if (table->shard_count == BLOCK_SHARDS)
		return;

	struct block_table split = { xcalloc(BLOCK_SHARDS, sizeof(*split.shards)), BLOCK_SHARDS };
	const struct block *slots = table->shards->slots, *end = slots + table->shards->mask + 1;
	size_t counts[BLOCK_SHARDS] = { 0 };

	for (const struct block *block = slots; block < end; block++)
		counts[block_shard_of(block->address)] += block->address != 0;
	/* Each gets its full size first: the blocks come in the order of their hashes, and would crowd a small one. */
	for (unsigned index = 0; index < BLOCK_SHARDS; index++) {
		struct block_shard *shard = &split.shards[index];

		shard->sibling_bits = BLOCK_SHARD_BITS;
		for (allocate(shard, FIRST_BITS); shard->max_count < counts[index];)
			block_shard_grow(shard);
	}
	for (const struct block *block = slots; block < end; block++)
		if (block->address != 0)
			block_table_put(&split, *block);
	block_table_destroy(table);
	*table = split;
}

size_t block_table_count(const struct block_table *table)
{
	size_t count = 0;

	for (unsigned shard = 0; shard < table->shard_count; shard++)
		count += table->shards[shard].count;
	return count;
}

size_t block_table_slots_from(const struct block_table *table, size_t position, struct block **slots)
{
	for (const struct block_shard *shard = table->shards; shard < table->shards + table->shard_count; shard++) {
		if (position <= shard->mask) {
			*slots = shard->slots + position;
			return shard->mask + 1 - position;
		}
		position -= shard->mask + 1;
	}
	return 0;
}
