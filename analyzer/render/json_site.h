/* The members that the JSON report's sections share. Each adds them to the object that is open. */
#pragma once
#include "analyzer/model/report.h"
#include "common/base/json.h"

/* "function", "file", "line", "module" */
void json_frame_members(struct json *json, const struct display_frame *frame);

/* "allocations", "temporary", "peak_bytes", "leaked_bytes"; and "error" if sampled and `variances` is not NULL. */
void json_cost_members(struct json *json, const struct report *report, const struct costs *costs,
                       const struct variances *variances);

/* Both of the above, and "stacks": at most `stack_limit` of them, largest first by `metric`. */
void json_site_members(struct json *json, const struct report *report, const struct site *site, enum metric metric,
                       size_t stack_limit);
