/* Address ranges that may nest or overlap, and the search for the innermost one at an address. */
#pragma once
#include "common/base/memory.h"

struct span {
	uint64_t low, high; /* high is outside */
	uint64_t value;
	size_t enclosing; /* one more than the index of the nearest earlier span that ends later, or 0 */
};

typedef VEC(struct span) span_table;

/* Drops an empty range, and one at address 0, where linkers put the code that they discard. */
void spans_add(span_table *spans, uint64_t low, uint64_t high, uint64_t value);

/* Call it after the last spans_add() and before spans_find(). */
void spans_sort(span_table *spans);

/* Of the spans that hold the address: the one that starts last, then the shortest, then the highest value. Or NULL. */
const struct span *spans_find(const span_table *spans, uint64_t address);
