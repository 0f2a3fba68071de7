/* A report as Prometheus's text format has it. */
#pragma once
#include <stdio.h>

#include "analyzer/model/report.h"

/* What is live is the report's "leaked". At most `site_limit` sites get series of their own, for each figure. */
void metrics_page_write(FILE *out, const struct report *report, size_t site_limit);
