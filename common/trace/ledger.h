/* The costs of one run in one ledger: what a cost counter produces and a trace's summary stores. Ids are the catalog's.
 */
#pragma once
#include "common/base/memory.h"
#include "common/trace/history.h"
#include "common/trace/metrics.h"

enum ledger_id { LEDGER_HEAP, LEDGER_MAPPED, LEDGER_COUNT };

/* Of sampled estimates. Variances add up across stacks, traces and both sides of a diff. */
struct variances {
	double metric[METRIC_COUNT];
	double allocated_bytes;
};

struct stack_costs {
	enum stack_id stack;
	struct costs costs; /* peak_bytes is its share of the ledger's peak */
};

/* Whose a leak is, so that suppressing a stack can also correct its threads and processes. */
struct leak {
	enum stack_id stack;
	enum thread_id thread;
	int64_t bytes, allocations;
};

/* Bucket 0 counts the value 0, and bucket n the values from 2^(n-1) to 2^n - 1. */
enum { HISTOGRAM_BUCKETS = 64 };

static inline unsigned histogram_bucket(uint64_t value)
{
	return value == 0 ? 0 : 64 - __builtin_clzll(value);
}

/* The freed blocks of one stack whose age in ticks is in one bucket. Bucket 0 stands for all ages. */
struct stack_age {
	enum stack_id stack;
	unsigned bucket;
	int64_t blocks;
};

/* What one stack did since the point before. Stacks that did nothing are left out. */
struct stack_change {
	enum stack_id stack;
	int64_t live_bytes;
	int64_t allocations, temporary; /* 0 unless the timeline is detailed */
};

/* The state at the end of one interval. */
struct timeline_point {
	uint64_t time_ms;
	int64_t live_bytes;
	int64_t highest_bytes;          /* within the interval */
	int64_t allocations, temporary; /* since the start */
	VEC(struct stack_change) changes;
};

/*
 * Intervals are equal but for the last, which ends just before the last process does. They start at one tick and
 * double whenever the points run out, so a run that is long enough has between half the limit and the limit.
 */
enum { TIMELINE_POINTS = 32, TIMELINE_DETAILED_POINTS = 256 };

struct ledger {
	struct costs totals;
	uint64_t peak_at_ms;
	int64_t unseen_peak_bytes;      /* under a filter, a tally may hide a peak that is so much higher */
	VEC(struct stack_costs) stacks; /* those that allocated, by ascending id */
	VEC(struct costs) processes;    /* one per catalog process; peak_bytes is its own peak, not a share */
	VEC(struct costs) threads;      /* one per catalog thread, by who allocated; peak_bytes is a share */
	VEC(struct leak) leaks;         /* a stack and thread may appear more than once */

	struct variances variances;            /* of the totals; all 0 unless sampled */
	VEC(struct variances) stack_variances; /* beside `stacks`; empty unless sampled */

	int64_t allocations_by_size[HISTOGRAM_BUCKETS], bytes_by_size[HISTOGRAM_BUCKETS];
	int64_t frees_by_age[HISTOGRAM_BUCKETS]; /* age in ticks; all 0 if the trace does not know ages */
	VEC(struct timeline_point) timeline;
	VEC(struct history) histories; /* of the processes that lived long enough, in the order in which they ended */
	bool has_histories;            /* a summary by an earlier release has not */
	VEC(struct stack_age) ages;    /* only from a replay with a detailed timeline; in no order */
};

/* Adds sign (1 or -1) times `more`. Wraps instead of overflowing, since the figures may come from a damaged file. */
static inline void costs_add(struct costs *sum, const struct costs *more, int sign)
{
	uint64_t factor = (uint64_t)sign;

	for (int metric = 0; metric < METRIC_COUNT; metric++)
		sum->metric[metric] = (int64_t)(sum->metric[metric] + more->metric[metric] * factor);
	sum->leaked_allocations = (int64_t)(sum->leaked_allocations + more->leaked_allocations * factor);
	sum->lost_allocations = (int64_t)(sum->lost_allocations + more->lost_allocations * factor);
	sum->allocated_bytes = (int64_t)(sum->allocated_bytes + more->allocated_bytes * factor);
}

void variances_add(struct variances *sum, const struct variances *more);

void ledger_destroy(struct ledger *ledger);
