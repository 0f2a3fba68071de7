/* The sections of the text report. One that has nothing to say prints nothing, unless it was asked for. */
#pragma once
#include "analyzer/render/layout.h"
#include "analyzer/render/text.h"

/* text_sites.c */
void print_ranked(struct text *text, const struct report *report, const struct layout *layout, enum metric metric);
void print_growing(struct text *text, const struct report *report, const struct layout *layout);
void print_mappings(struct text *text, const struct report *report, const struct layout *layout);
void print_kernel(struct text *text, const struct report *report, const struct layout *layout);
void print_budgets(struct text *text, const struct report *report, const struct layout *layout);

/* text_tables.c */
void print_processes(struct text *text, const struct report *report, const struct layout *layout);
void print_threads(struct text *text, const struct report *report, const struct layout *layout);
void print_histograms(struct text *text, const struct report *report);
void print_suppressions(struct text *text, const struct report *report);
