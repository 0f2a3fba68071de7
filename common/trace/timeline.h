/* Builds a ledger's timeline in bounded memory: when the points run out, neighbours merge. */
#pragma once
#include "common/trace/ledger.h"

struct timeline {
	VEC(struct timeline_point) points;
	struct timeline_point open;    /* collects the changes of the current interval */
	VEC(uint32_t) change_of_stack; /* an index into the changes being collected, valid if it points back */
	size_t max_points;
	uint64_t interval_ticks;
};

void timeline_init(struct timeline *timeline, size_t max_points);

/* The first tick that is not part of the current interval. */
static inline uint64_t timeline_interval_end(const struct timeline *timeline)
{
	return (timeline->points.count + 1) * timeline->interval_ticks;
}

void timeline_add_change(struct timeline *timeline, struct stack_change change);

/* Ends the current interval with these totals. */
void timeline_close_interval(struct timeline *timeline, struct timeline_point totals);

/* Ends the last interval, moves the points to the ledger with their changes by ascending stack, and frees the rest. */
void timeline_finish(struct timeline *timeline, struct timeline_point totals, struct ledger *ledger);
