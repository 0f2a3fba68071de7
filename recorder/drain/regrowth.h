/* Counts the blocks that replace smaller ones, by realloc or as a vector does. */
#pragma once
#include "common/trace/cost_counter.h"

/* Zeroed, it is empty. */
struct regrowth {
	observation_list rows;
	struct idmap row_of_key;
};

/* `count` blocks of the newer class have each replaced one of the older. */
void regrowth_count(struct regrowth *regrowth, const struct allocation_class *older,
                    const struct allocation_class *newer, uint64_t count);

/* Moves the counts to the catalog. */
void regrowth_finish(struct regrowth *regrowth, struct catalog *catalog);
