/*
 * Finds the best candidate for a goal. A few rounds over all of them pick the finalists; fresh rounds of those and the
 * baseline then decide, since the best of many noisy trials always looks better than it is. Each round runs in a new
 * random order, so that a machine that drifts favours none.
 */
#pragma once
#include "tools/tune/candidates.h"

/* With fewer runs than the least, even winning every comparison could be chance. */
enum { LEAST_DECIDING_RUNS = 5, MOST_DECIDING_RUNS = 50 };

struct search_step {
	const char *stage;
	size_t round, round_count; /* from 1 */
	size_t place, place_count; /* in the round, from 1 */
	const struct candidate *candidate;
};

struct search {
	candidate_list candidates; /* the baseline is the first */
	size_t deciding_runs;
	double limit_s; /* on one run; 0 derives it from the baseline's time */

	/* Makes one run, as runner_run() does. */
	bool (*run)(void *context, const struct search_step *step, double limit_s, struct run *run,
	            struct xt_error *err);
	void *context;

	double slowest_baseline_s;
	unsigned short random_state[3];
	bool searched[GOAL_COUNT];
	enum goal goal;               /* the last one searched for */
	const struct candidate *best; /* NULL if nothing is better for certain */
};

/* Fails if `run` does, or if the baseline fails. The candidates keep what was measured until then. */
bool search_for(struct search *search, enum goal goal, struct xt_error *err);

/* Whether the baseline always printed the same, and this candidate something else. */
bool search_output_differs(const struct search *search, const struct candidate *candidate);
