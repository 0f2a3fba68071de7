/* Chooses a bounded number of samples whose costs add up to the report's. */
#pragma once
#include "analyzer/model/report.h"

struct pprof_sample {
	enum {
		SAMPLE_STACK,
		SAMPLE_SITE, /* the small stacks of the site of `stack` */
		SAMPLE_REST,
	} kind;
	enum stack_id stack;
	struct costs costs;
};

typedef VEC(struct pprof_sample) pprof_samples;

/* `limit` is at least 1. The caller frees the result. */
pprof_samples pprof_samples_choose(const struct report *report, size_t limit);
