#include "recorder/resident/untouched.h"

enum { MIN_OBSERVED_BYTES = 256 << 10 };

struct observation *untouched_row(struct untouched *snapshot, enum stack_id stack)
{
	return vec_item_for(&snapshot->stacks, &snapshot->row_of_stack, stack,
	                    (struct observation){ OBSERVED_UNTOUCHED, .stack = stack });
}

void untouched_destroy(struct untouched *untouched)
{
	vec_free(&untouched->stacks);
	idmap_destroy(&untouched->row_of_stack);
}

void untouched_keep(struct untouched *kept, struct untouched *snapshot, uint64_t rss_bytes)
{
	vec_for(row, &snapshot->stacks) {
		struct observation *before = untouched_row(kept, row->stack);

		row->untouched.rss_bytes = rss_bytes;
		/* A buffer that fills slowly looks untouched at first. */
		if (row->untouched.held_bytes >= before->untouched.held_bytes / 4 * 3)
			*before = *row;
	}
	kept->too_young_bytes = snapshot->too_young_bytes;
	untouched_destroy(snapshot);
}

void untouched_finish(struct untouched *kept, enum process_id process, observation_list *observations)
{
	vec_for(row, &kept->stacks) {
		row->process = process;
		if (row->untouched.held_bytes >= MIN_OBSERVED_BYTES)
			vec_push(observations, *row);
	}
	untouched_destroy(kept);
}
