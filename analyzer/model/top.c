#include "analyzer/model/top.h"

enum { SPARE_ENTRIES = 64 };

static int compare_entries(const void *first, const void *second)
{
	const struct top_entry *a = first, *b = second;

	if (a->cost != b->cost)
		return a->cost < 0 && b->cost < 0 ? COMPARE(a->cost, b->cost) : COMPARE(b->cost, a->cost);
	return COMPARE(b->tie_breaker, a->tie_breaker) ?: COMPARE(a->index, b->index);
}

static void keep_best(struct top *top)
{
	vec_sort(&top->entries, compare_entries);
	top->entries.count = MIN(top->entries.count, top->limit);
}

void top_offer(struct top *top, uint32_t index, int64_t cost, int64_t tie_breaker)
{
	struct top_entry entry = { cost, tie_breaker, index };

	if (cost == 0 || top->limit == 0 || (top->bar.cost != 0 && compare_entries(&entry, &top->bar) > 0))
		return;
	vec_push(&top->entries, entry);
	if (top->entries.count / 2 > top->limit && top->entries.count > SPARE_ENTRIES) {
		keep_best(top);
		top->bar = *vec_last(&top->entries);
	}
}

ranking top_finish(struct top *top)
{
	ranking best = { 0 };

	keep_best(top);
	vec_for(entry, &top->entries)
		vec_push(&best, entry->index);
	vec_free(&top->entries);
	return best;
}
