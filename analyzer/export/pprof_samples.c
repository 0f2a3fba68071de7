#include "analyzer/export/pprof_samples.h"

#include <math.h>
#include <string.h>

enum { SITE_SHARE = 8 }; /* one sample in so many is kept for the sites of the smaller stacks */

struct weighted {
	double weight;
	struct pprof_sample sample;
};

typedef VEC(struct weighted) weighted_list;

enum { FIGURES = sizeof(struct costs) / sizeof(int64_t) };

static double figure_of(const struct costs *costs, size_t index)
{
	int64_t figures[FIGURES];

	memcpy(figures, costs, sizeof(figures));
	return fabs((double)figures[index]);
}

static int by_weight(const void *left, const void *right)
{
	const struct weighted *a = left, *b = right;

	return COMPARE(b->weight, a->weight) ?: COMPARE(a->sample.stack, b->sample.stack);
}

/* By the largest share that each has of any figure. */
static void rank(weighted_list *list)
{
	double totals[FIGURES] = { 0 };

	vec_for(item, list)
		for (size_t i = 0; i < FIGURES; i++)
			totals[i] += figure_of(&item->sample.costs, i);
	vec_for(item, list)
		for (size_t i = 0; i < FIGURES; i++)
			item->weight = MAX(item->weight, figure_of(&item->sample.costs, i) / MAX(totals[i], 1));
	vec_sort(list, by_weight);
}

static void add_smaller(const struct report *report, const struct weighted *first, const struct weighted *end,
                        size_t limit, pprof_samples *chosen)
{
	AUTO_FREE weighted_list sites = { 0 };
	AUTO_IDMAP numbers = { 0 };
	struct pprof_sample rest = { .kind = SAMPLE_REST };

	for (; first < end; first++) {
		struct weighted empty = { .sample = { SAMPLE_SITE, .stack = first->sample.stack } };

		costs_add(&vec_item_for(&sites, &numbers, report_site_of(report, first->sample.stack)->id, empty)
		                   ->sample.costs,
		          &first->sample.costs, 1);
	}
	rank(&sites);
	vec_for(site, &sites) {
		if (chosen->count + 1 < limit)
			vec_push(chosen, site->sample);
		else
			costs_add(&rest.costs, &site->sample.costs, 1);
	}
	if (memcmp(&rest.costs, &(struct costs){ 0 }, sizeof(rest.costs)) != 0)
		vec_push(chosen, rest);
}

pprof_samples pprof_samples_choose(const struct report *report, size_t limit)
{
	AUTO_FREE weighted_list stacks = { 0 };
	pprof_samples chosen = { 0 };

	for (const struct stack_costs *row = report->rows; row && row < report->rows + report->row_count; row++)
		if (memcmp(&row->costs, &(struct costs){ 0 }, sizeof(row->costs)) != 0)
			vec_push(&stacks, (struct weighted){ 0, { SAMPLE_STACK, row->stack, row->costs } });

	size_t whole = stacks.count <= limit ? stacks.count : limit - limit / SITE_SHARE - 1;

	if (whole < stacks.count)
		rank(&stacks);
	for (size_t i = 0; i < whole; i++)
		vec_push(&chosen, stacks.items[i].sample);
	if (whole < stacks.count)
		add_smaller(report, stacks.items + whole, stacks.items + stacks.count, limit, &chosen);
	return chosen;
}
