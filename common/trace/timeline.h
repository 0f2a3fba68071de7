/* Builds a ledger's timeline in bounded memory: when the points run out, neighbours merge. */
#pragma once
#include "common/base/bytes.h"
#include "common/trace/ledger.h"

/* Its changes are by ascending stack, and packed as numbers, which takes a fifth of the room. */
struct closed_interval {
	struct timeline_point totals;
	buffer changes;
	size_t change_count;
};

struct timeline {
	VEC(struct closed_interval) closed;
	VEC(struct stack_change) open; /* of the current interval; a stack may come more than once */
	size_t sort_at;                /* so many of those are sorted and added up */
	size_t max_points;
	uint64_t interval_ticks;
};

void timeline_init(struct timeline *timeline, size_t max_points);

/* The first tick that is not part of the current interval. */
static inline uint64_t timeline_interval_end(const struct timeline *timeline)
{
	return (timeline->closed.count + 1) * timeline->interval_ticks;
}

void timeline_add_change(struct timeline *timeline, struct stack_change change);

/* These two end the current interval with these totals. */
void timeline_close_interval(struct timeline *timeline, struct timeline_point totals);
void timeline_close_last_interval(struct timeline *timeline, struct timeline_point totals);

/* For a timeline that was copied as a struct. */
void timeline_unshare(struct timeline *timeline);

/* Moves the points to the ledger, and frees the rest. */
void timeline_finish(struct timeline *timeline, struct ledger *ledger);
