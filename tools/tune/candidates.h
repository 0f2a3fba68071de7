/* The settings that are worth a try, and what was measured under each. */
#pragma once
#include "common/base/memory.h"
#include "tools/tune/runner.h"

enum goal { GOAL_MEMORY, GOAL_TIME, GOAL_COUNT };

enum verdict {
	VERDICT_UNTRIED,
	VERDICT_BASELINE,
	VERDICT_FAILED,
	VERDICT_NO_GAIN,
	VERDICT_TOO_SLOW,
	VERDICT_UNCONFIRMED, /* it looked better, but another looked better still */
	VERDICT_NOISE,
	VERDICT_BETTER,
	VERDICT_BEST,
	VERDICT_COUNT,
};

struct candidate {
	const char *name;
	char *assignment; /* "NAME=VALUE", with what the variable held already; NULL for the baseline */
	bool serves[GOAL_COUNT];

	VEC(struct run) runs; /* those that succeeded */
	size_t judged_from;   /* the runs before this one served to pick it, so they prove nothing */
	struct run failed_run;
	enum verdict verdict;
	double gain;   /* as a fraction of the baseline's cost */
	double chance; /* that noise alone would do as well; only from VERDICT_NOISE on */
};

typedef VEC(struct candidate) candidate_list;

/* The baseline, and then the settings from the least drastic on. Allocators that are not installed are left out. */
candidate_list candidates_create(void);
void candidates_destroy(candidate_list *candidates);

/* Over its runs from `first` on. */
double candidate_median(const struct candidate *candidate, enum measure measure, size_t first);
