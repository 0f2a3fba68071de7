/* Sets the frees of blocks that the recording never saw allocated against the new blocks of such sizes. */
#pragma once
#include "common/trace/cost_counter.h"

/* Of one process. Zeroed, it is empty. */
struct older_frees {
	VEC(struct block_sum) by_size;
	bool has_all_sizes; /* set it if the process was asked for them */
};

/* A size of 0 is unknown. */
void older_frees_add(struct older_frees *frees, uint64_t usable_bytes);

/* Adds OBSERVED_OLDER_FREES, and OBSERVED_TURNOVER for the stacks whose live blocks have such sizes. */
void turnover_observe(const struct older_frees *frees, const struct cost_counter *heap, enum process_id process,
                      observation_list *observations);
