#include "recorder/drain/block_table.h"

#include <assert.h>

#include "common/base/memory.h"

enum { FIRST_BITS = 8, CACHED_BITS = 15, LARGE_BITS = 22 };

static void allocate(struct block_table *table, unsigned bits)
{
	table->slots = xcalloc((size_t)1 << bits, sizeof(*table->slots));
	table->mask = ((size_t)1 << bits) - 1;
	table->shift = 64 - bits;
	/* A collision costs a mispredicted branch, so small tables are sparse. Large ones save memory instead. */
	table->max_count = table->mask / 8 * (bits < CACHED_BITS ? 1 : bits < LARGE_BITS ? 4 : 6);
}

void block_table_init(struct block_table *table)
{
	table->count = 0;
	allocate(table, FIRST_BITS);
}

void block_table_destroy(struct block_table *table)
{
	free(table->slots);
	*table = (struct block_table){ 0 };
}

COLD void block_table_grow(struct block_table *table)
{
	struct block_table old = *table;

	assert(old.count <= old.mask); /* a search ends only at an empty slot */
	allocate(table, 64 - old.shift + 1);
	for (size_t index = 0; index <= old.mask; index++)
		if (old.slots[index].address != 0)
			*block_table_slot(table, old.slots[index].address) = old.slots[index];
	free(old.slots);
}
