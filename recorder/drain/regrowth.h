/* Counts the blocks that replace smaller ones, by realloc or as a vector does. */
#pragma once
#include "common/trace/cost_counter.h"

/* Zeroed, it is empty. */
struct regrowth {
	observation_list rows;
	struct idmap row_of_key;
};

/* Whether a block that is freed just after `newer` was allocated may have been copied there. Seldom true. */
static inline bool regrowth_is_likely(const struct allocation_class *older, const struct allocation_class *newer)
{
	/* A string's capacity leaves out its last byte. */
	return older->stack == newer->stack || 2 * (uint64_t)older->size - newer->size <= 1;
}

void regrowth_count_realloc(struct regrowth *regrowth, const struct allocation_class *older,
                            const struct allocation_class *newer);

/* For a pair that is likely. `are_adjacent` if the thread allocated nothing between the two. */
void regrowth_count_copy(struct regrowth *regrowth, const struct catalog *catalog, const struct allocation_class *older,
                         const struct allocation_class *newer, bool are_adjacent);

/* Moves the counts to the catalog. */
void regrowth_finish(struct regrowth *regrowth, struct catalog *catalog);
