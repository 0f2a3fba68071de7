/* One process's live heap blocks, by address. */
#pragma once
#include "common/protocol/base.h"

struct block {
	uint64_t address; /* 0: the slot is empty */
	uint32_t class_id, tick;
};

/* A hash table. Different threads may work on different shards. */
struct block_shard {
	struct block *slots;
	size_t count, max_count, mask;
	unsigned shift;
	unsigned sibling_bits; /* of the number of shards in its table */
};

enum { BLOCK_SHARD_BITS = 6, BLOCK_SHARDS = 1 << BLOCK_SHARD_BITS };

struct block_table {
	struct block_shard *shards;
	unsigned shard_count; /* 1 until the table is split */
};

void block_table_init(struct block_table *table);
void block_table_destroy(struct block_table *table);

/* Into BLOCK_SHARDS, unless that is done. */
void block_table_split(struct block_table *table);

size_t block_table_count(const struct block_table *table);

/* For going through all blocks: the slots from `position` on, which starts at 0. Returns how many, or 0 at the end. */
size_t block_table_slots_from(const struct block_table *table, size_t position, struct block **slots);

/* Neighbours share a shard, so that a thread with an arena of its own often has a shard to itself. */
static inline unsigned block_shard_of(uint64_t address)
{
	enum { NEIGHBOUR_BITS = 17 };

	return (uint32_t)(address >> NEIGHBOUR_BITS) * 0x9e3779b1u >> (32 - BLOCK_SHARD_BITS);
}

static inline struct block_shard *block_table_shard(const struct block_table *table, uint64_t address)
{
	return likely(table->shard_count == 1) ? table->shards : &table->shards[block_shard_of(address)];
}

void block_shard_grow(struct block_shard *shard);

static inline size_t block_shard_home(const struct block_shard *shard, uint64_t address)
{
	return address * 0x9e3779b97f4a7c15u >> shard->shift;
}

static inline void block_shard_prefetch(const struct block_shard *shard, uint64_t address)
{
	__builtin_prefetch(&shard->slots[block_shard_home(shard, address)], 1);
}

/* The block at this address, or the empty slot where it would go. */
static inline struct block *block_shard_slot(const struct block_shard *shard, uint64_t address)
{
	size_t index = block_shard_home(shard, address);

	while (shard->slots[index].address != address && shard->slots[index].address != 0)
		index = (index + 1) & shard->mask;
	return &shard->slots[index];
}

static inline struct block *block_table_slot(const struct block_table *table, uint64_t address)
{
	return block_shard_slot(block_table_shard(table, address), address);
}

/* Fills the slot that block_shard_slot() gave. Other slots may move. */
static inline void block_shard_put(struct block_shard *shard, struct block *slot, struct block block)
{
	shard->count += slot->address == 0;
	*slot = block;
	if (unlikely(shard->count > shard->max_count))
		block_shard_grow(shard);
}

static inline void block_table_put(struct block_table *table, struct block block)
{
	struct block_shard *shard = block_table_shard(table, block.address);

	block_shard_put(shard, block_shard_slot(shard, block.address), block);
}

static inline void block_shard_remove(struct block_shard *shard, struct block *slot)
{
	size_t hole = slot - shard->slots;

	/* Moves back each later block of the run that the hole would cut off from its home. */
	for (size_t index = (hole + 1) & shard->mask; shard->slots[index].address != 0;
	     index = (index + 1) & shard->mask) {
		size_t from_home = (index - block_shard_home(shard, shard->slots[index].address)) & shard->mask;

		if (from_home >= ((index - hole) & shard->mask)) {
			shard->slots[hole] = shard->slots[index];
			hole = index;
		}
	}
	shard->slots[hole].address = 0;
	shard->count--;
}
