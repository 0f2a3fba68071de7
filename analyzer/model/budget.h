/* Limits on a report's totals, for CI. */
#pragma once
#include "analyzer/model/report.h"

struct budget {
	const char *text; /* as typed: "peak=+5%" */
	enum metric metric;
	enum { BUDGET_ABSOLUTE, BUDGET_INCREASE, BUDGET_PERCENT } kind;
	int64_t amount; /* for BUDGET_PERCENT, in millionths of a percent */
};

typedef __typeof__((struct report_options){ 0 }.budgets) budget_list;

enum budget_verdict {
	VERDICT_MET,
	VERDICT_UNPROVEN /* within the limit, but a trace is incomplete or does not know the metric */,
	VERDICT_EXCEEDED
};

struct culprit {
	const struct site *site;
	int64_t cost;
};

enum { BUDGET_CULPRITS = 5 };

/* An absolute budget judges the newer side of a diff. For the others, value, limit and costs are increases. */
struct budget_result {
	enum budget_verdict verdict;
	bool misses_processes;       /* it is met, but only by the processes that could be traced */
	bool misses_unchecked;       /* some processes had no leak check */
	bool is_within_peak_range;   /* the limit is, and so the verdict is unproven */
	const char *unknown_because; /* NULL if the report knows the metric */
	int64_t value, limit;
	int64_t error;                            /* of the value, if it is an estimate */
	struct culprit culprits[BUDGET_CULPRITS]; /* largest first; none unless it is exceeded */
	size_t culprit_count;
};

/* "met", "unproven", "exceeded" */
extern const char *const verdict_names[];

/* Borrows the text. */
bool budget_parse(const char *text, struct budget *budget);

struct budget_result budget_judge(const struct budget *budget, const struct report *report);

#define UNTRACED_CAVEAT ", but a child process could not be traced"

/* "peak is 2.10M, over the limit of 2.00M". The caller frees it. */
char *budget_describe(const struct budget *budget, const struct budget_result *result);
