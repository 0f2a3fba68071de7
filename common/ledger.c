#include "common/ledger.h"

static void add_wrapping(int64_t *sum, int64_t more, int sign)
{
	*sum = (int64_t)((uint64_t)*sum + (uint64_t)more * (uint64_t)sign);
}

void costs_add(struct costs *sum, const struct costs *more, int sign)
{
	for (int metric = 0; metric < METRIC_COUNT; metric++)
		add_wrapping(&sum->metric[metric], more->metric[metric], sign);
	add_wrapping(&sum->leaked_allocations, more->leaked_allocations, sign);
	add_wrapping(&sum->allocated_bytes, more->allocated_bytes, sign);
}

void variances_add(struct variances *sum, const struct variances *more)
{
	for (int metric = 0; metric < METRIC_COUNT; metric++)
		sum->metric[metric] += more->metric[metric];
	sum->allocated_bytes += more->allocated_bytes;
}

void ledger_destroy(struct ledger *ledger)
{
	vec_for(point, &ledger->timeline)
		vec_free(&point->changes);
	vec_free(&ledger->timeline);
	vec_free(&ledger->stack_variances);
	vec_free(&ledger->leaks);
	vec_free(&ledger->threads);
	vec_free(&ledger->processes);
	vec_free(&ledger->stacks);
	*ledger = (struct ledger){ 0 };
}
