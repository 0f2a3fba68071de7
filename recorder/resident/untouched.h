/* How much of each stack's blocks was never written, as the snapshots of one process show it. */
#pragma once
#include "common/trace/observation.h"

/* Zeroed, it is empty. */
struct untouched {
	observation_list stacks;
	struct idmap row_of_stack;
	uint64_t too_young_bytes; /* in the last snapshot: absent, in blocks that had no time to be written */
};

/* The row of a stack, for one snapshot to add its blocks to. */
struct observation *untouched_row(struct untouched *snapshot, enum stack_id stack);

/* Keeps, for each stack, the latest snapshot of those in which it held most. Empties `snapshot`. */
void untouched_keep(struct untouched *kept, struct untouched *snapshot, uint64_t rss_bytes);

/* Adds the stacks that held much, and empties `kept`. */
void untouched_finish(struct untouched *kept, enum process_id process, observation_list *observations);

void untouched_destroy(struct untouched *untouched);
