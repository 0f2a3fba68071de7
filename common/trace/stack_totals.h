/* The costs of each stack, as its classes retire. Most of a million stacks hold nothing, so that part is kept apart. */
#pragma once
#include "common/trace/ledger.h"

struct stack_counts {
	int64_t allocations, temporary, allocated_bytes;
};

struct stack_holding {
	enum stack_id stack;
	int64_t peak_bytes, leaked_bytes, leaked_allocations;
	uint64_t peak_epoch; /* of the peak that peak_bytes is a share of */
	double peak_variance;
};

/* Zeroed, it is empty. */
struct stack_totals {
	VEC(uint32_t) row_of_stack; /* 1 + an index into `counts` and `variances` */
	VEC(struct stack_counts) counts;
	VEC(struct variances) variances; /* empty unless sampled */
	VEC(struct stack_holding) holdings;
	struct idmap holding_of_stack;
};

/* `variances` is NULL unless sampled. */
void stack_totals_add(struct stack_totals *totals, enum stack_id stack, const struct costs *costs,
                      const struct variances *variances, uint64_t peak_epoch);

/* For totals that were copied as a struct. */
void stack_totals_unshare(struct stack_totals *totals);

/* Fills the ledger's stacks and their variances, and frees the totals. */
void stack_totals_finish(struct stack_totals *totals, uint64_t peak_epoch, struct ledger *ledger);
