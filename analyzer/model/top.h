/* Picks the best few of many candidates without sorting them all. */
#pragma once
#include "analyzer/model/report.h"

struct top_entry {
	int64_t cost, tie_breaker;
	uint32_t index;
};

/* struct top top = { .limit = 10 }; */
struct top {
	size_t limit;
	VEC(struct top_entry) entries;
	struct top_entry bar; /* what is not better than this cannot be among the best; its cost is 0 at first */
};

/* Positive costs rank before negative ones, each by size; a cost of 0 is left out. Ties go to the lower index. */
void top_offer(struct top *top, uint32_t index, int64_t cost, int64_t tie_breaker);

/* The indexes, best first. Destroys the top. */
ranking top_finish(struct top *top);
