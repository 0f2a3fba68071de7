/* Tables whose rows each have one cost of the report, with its two sides in a diff. */
#pragma once
#include "analyzer/sections/document.h"

/* Its columns are the subject, in a diff "Before" and "After", and the figure. */
struct table *add_cost_table(struct section *section, enum table_layout layout, const char *key, const char *subject,
                             const char *figure);

/* `before` matters only in a diff, and `variances` only if the report is sampled. */
struct row *add_cost_row(struct section *section, struct table *table, uint64_t id, struct cell subject,
                         enum metric metric, const struct costs *costs, const struct costs *before,
                         const struct variances *variances);
