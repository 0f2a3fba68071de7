#include "common/trace/stack_totals.h"

static void add_wrapping(int64_t *sum, int64_t more)
{
	__builtin_add_overflow(*sum, more, sum);
}

/* A share of a peak that has since been passed is void. */
static struct stack_holding *renewed(struct stack_holding *holding, uint64_t peak_epoch)
{
	if (holding->peak_epoch != peak_epoch) {
		holding->peak_epoch = peak_epoch;
		holding->peak_bytes = 0;
		holding->peak_variance = 0;
	}
	return holding;
}

void stack_totals_add(struct stack_totals *totals, enum stack_id stack, const struct costs *costs,
                      const struct variances *variances, uint64_t peak_epoch)
{
	vec_extend(&totals->row_of_stack, (size_t)stack + 1);

	uint32_t *row = &totals->row_of_stack.items[stack];

	if (*row == 0) {
		vec_push(&totals->counts, (struct stack_counts){ 0 });
		*row = totals->counts.count;
	}

	struct stack_counts *counts = &totals->counts.items[*row - 1];

	add_wrapping(&counts->allocations, costs->allocations);
	add_wrapping(&counts->temporary, costs->temporary);
	add_wrapping(&counts->allocated_bytes, costs->allocated_bytes);
	if (variances) {
		vec_extend(&totals->variances, *row);
		variances_add(&totals->variances.items[*row - 1], variances);
	}
	if (costs->peak_bytes == 0 && costs->leaked_bytes == 0 && costs->leaked_allocations == 0)
		return;

	struct stack_holding *holding = renewed(vec_item_for(&totals->holdings, &totals->holding_of_stack, stack,
	                                                     (struct stack_holding){ .stack = stack }),
	                                        peak_epoch);

	add_wrapping(&holding->peak_bytes, costs->peak_bytes);
	add_wrapping(&holding->leaked_bytes, costs->leaked_bytes);
	add_wrapping(&holding->leaked_allocations, costs->leaked_allocations);
	holding->peak_variance += variances ? variances->metric[METRIC_PEAK] : 0;
}

void stack_totals_unshare(struct stack_totals *totals)
{
	vec_unshare(&totals->row_of_stack);
	vec_unshare(&totals->counts);
	vec_unshare(&totals->variances);
	vec_unshare(&totals->holdings);
	idmap_unshare(&totals->holding_of_stack);
}

void stack_totals_finish(struct stack_totals *totals, uint64_t peak_epoch, struct ledger *ledger)
{
	idmap_destroy(&totals->holding_of_stack);
	vec_reserve(&ledger->stacks, totals->counts.count);
	vec_for(row, &totals->row_of_stack) {
		if (*row == 0)
			continue;

		const struct stack_counts *counts = &totals->counts.items[*row - 1];

		vec_push(&ledger->stacks, (struct stack_costs){ row - totals->row_of_stack.items,
		                                                { .allocations = counts->allocations,
		                                                  .temporary = counts->temporary,
		                                                  .allocated_bytes = counts->allocated_bytes } });
		if (totals->variances.count > 0) {
			vec_push(&ledger->stack_variances, totals->variances.items[*row - 1]);
			vec_last(&ledger->stack_variances)->metric[METRIC_PEAK] = 0;
		}
		*row = ledger->stacks.count;
	}
	vec_for(holding, &totals->holdings) {
		size_t row = totals->row_of_stack.items[holding->stack] - 1;
		struct costs *costs = &ledger->stacks.items[row].costs;

		costs->peak_bytes = renewed(holding, peak_epoch)->peak_bytes;
		costs->leaked_bytes = holding->leaked_bytes;
		costs->leaked_allocations = holding->leaked_allocations;
		if (totals->variances.count > 0)
			ledger->stack_variances.items[row].metric[METRIC_PEAK] = holding->peak_variance;
	}
	vec_free(&totals->row_of_stack);
	vec_free(&totals->counts);
	vec_free(&totals->variances);
	vec_free(&totals->holdings);
}
