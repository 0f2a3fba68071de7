/* Counts the blocks that replace smaller ones, by realloc or as a vector does. */
#pragma once
#include "common/trace/cost_counter.h"

/* Zeroed, it is empty. */
struct regrowth {
	observation_list rows;
	struct idmap row_of_key;
};

/*
 * Whether a block that is freed just after `newer` was allocated may have been copied there: it is half or two thirds
 * as large, or came from the same stack just before. This runs for most frees, so it has no branches and is seldom
 * true.
 */
static inline bool regrowth_is_likely(const struct allocation_class *older, const struct allocation_class *newer,
                                      bool are_adjacent)
{
	uint64_t from = older->size, to = newer->size;

	/* A string's capacity leaves out its last byte. */
	return (2 * from - to <= 1) | ((older->stack == newer->stack) & (are_adjacent | (from + from / 2 == to)));
}

void regrowth_count_realloc(struct regrowth *regrowth, const struct allocation_class *older,
                            const struct allocation_class *newer);

/* For a pair that is likely. */
void regrowth_count_copy(struct regrowth *regrowth, const struct catalog *catalog, const struct allocation_class *older,
                         const struct allocation_class *newer);

/* Moves the counts to the catalog. */
void regrowth_finish(struct regrowth *regrowth, struct catalog *catalog);
