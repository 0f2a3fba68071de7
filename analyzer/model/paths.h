/* The ways into a site: its stacks, grouped by the nearest few of the user's own callers. */
#pragma once
#include "analyzer/model/report.h"

struct call_path {
	uint32_t stack; /* one of those in the group */
	struct costs costs;
};

struct call_paths {
	VEC(struct call_path) heaviest; /* the caller frees it */
	size_t other_count;             /* of the paths that have a cost and were left out */
	int64_t other_cost;
};

struct call_paths site_call_paths(const struct report *report, const struct site *site, enum metric metric,
                                  size_t limit, size_t depth);

/* A walk over a stack's callers, from above its site. It gives only those that could be the site themselves. */
struct frame_walk walk_callers(const struct report *report, uint32_t stack);
