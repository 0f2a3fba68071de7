/* The flags that say what a report is of: -f, -d, --ledger, filters, suppressions, --alloc-fn and -t. */
#pragma once
#include "analyzer/model/budget.h"
#include "common/base/flags.h"

/* Give it to flags_parse(), with "file" as the positional flag. */
struct flag_group report_flags(struct report_options *options);

/* After parsing: fails if no trace was named, or if the filters contradict each other. */
bool report_options_check(const struct report_options *options, struct xt_error *err);

void report_options_destroy(struct report_options *options);

/* Adds to a budget_list. */
extern const struct flag_type flag_budget;
