/* One process's live heap blocks, by address. */
#pragma once
#include "common/protocol/base.h"

struct block {
	uint64_t address; /* 0: the slot is empty */
	uint32_t class_id, tick;
};

struct block_table {
	struct block *slots;
	size_t count, max_count, mask;
	unsigned shift;
};

void block_table_init(struct block_table *table);
void block_table_destroy(struct block_table *table);
void block_table_grow(struct block_table *table);

static inline size_t block_table_home(const struct block_table *table, uint64_t address)
{
	return address * 0x9e3779b97f4a7c15u >> table->shift;
}

/* The block at this address, or the empty slot where it would go. */
static inline struct block *block_table_slot(const struct block_table *table, uint64_t address)
{
	size_t index = block_table_home(table, address);

	while (table->slots[index].address != address && table->slots[index].address != 0)
		index = (index + 1) & table->mask;
	return &table->slots[index];
}

/* Fills the slot that block_table_slot() gave. Other slots may move. */
static inline void block_table_put(struct block_table *table, struct block *slot, struct block block)
{
	table->count += slot->address == 0;
	*slot = block;
	if (unlikely(table->count > table->max_count))
		block_table_grow(table);
}

static inline void block_table_remove(struct block_table *table, struct block *slot)
{
	size_t hole = slot - table->slots;

	/* Moves back each later block of the run that the hole would cut off from its home. */
	for (size_t index = (hole + 1) & table->mask; table->slots[index].address != 0;
	     index = (index + 1) & table->mask) {
		size_t from_home = (index - block_table_home(table, table->slots[index].address)) & table->mask;

		if (from_home >= ((index - hole) & table->mask)) {
			table->slots[hole] = table->slots[index];
			hole = index;
		}
	}
	table->slots[hole].address = 0;
	table->count--;
}
