#include "common/trace/ledger.h"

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
	vec_for(history, &ledger->histories)
		history_destroy(history);
	vec_free(&ledger->histories);
	vec_free(&ledger->ages);
	vec_free(&ledger->stack_variances);
	vec_free(&ledger->leaks);
	vec_free(&ledger->threads);
	vec_free(&ledger->processes);
	vec_free(&ledger->stacks);
	*ledger = (struct ledger){ 0 };
}
