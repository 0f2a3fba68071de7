/* What the text, JSON and Markdown reports are asked to show, and the words that they share. */
#pragma once
#include <stdio.h>

#include "analyzer/model/budget.h"

#define UNTRACED_CAVEAT ", but a child process could not be traced"

struct layout {
	bool ranked[METRIC_COUNT], growing; /* the sections that are on by default */
	bool threads, histograms, kernel, resident, tunables, suppressions;
	bool merge_backtraces;
	size_t site_limit, path_limit, path_depth;
	budget_list budgets;
};

#define LAYOUT_DEFAULTS                                                                                                \
	((struct layout){ .ranked = { [0 ... METRIC_COUNT - 1] = true },                                               \
	                  .growing = true,                                                                             \
	                  .merge_backtraces = true,                                                                    \
	                  .site_limit = 10,                                                                            \
	                  .path_limit = 5,                                                                             \
	                  .path_depth = 5 })

/* The caller checks the stream for errors. */
void write_text_report(FILE *out, const struct report *report, const struct layout *layout);
void write_json_report(FILE *out, const struct report *report, const struct layout *layout);
void write_markdown_report(FILE *out, const struct report *report, const struct layout *layout);
void write_folded_stacks(FILE *out, const struct report *report, enum metric metric);

/* With a plus sign if `is_change`. */
struct short_text format_signed(enum metric metric, int64_t value, bool is_change);

/* A cost of the report: signed in a diff, after a tilde if it is an estimate, and "unknown" if it is. */
struct short_text format_cost(const struct report *report, enum metric metric, int64_t value);

/* "12.5%", or "" if the whole is 0. */
struct short_text format_share(int64_t part, int64_t whole);

/* "incomplete", "warning", "note" or "hint" */
const char *finding_level_name(enum finding_level level);

/* "peak is 2.10M, over the limit of 2.00M". The caller frees it. */
char *describe_budget(const struct budget *budget, const struct budget_result *result);
