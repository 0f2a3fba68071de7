/* malloc's traffic with the kernel, in total and by site. In a diff it is that of the newer side. */
#pragma once
#include "analyzer/model/report.h"

struct kernel_figures {
	int64_t calls[KERNEL_CALL_COUNT], bytes[KERNEL_CALL_COUNT];
};

struct kernel_site {
	const struct site *site;
	struct kernel_figures figures;
};

struct kernel_summary {
	struct kernel_figures totals;
	VEC(struct kernel_site) sites; /* most calls first */
	double user_space_share;       /* of the allocations, from 0 to 1; NAN if there are none */
	const char *unknown_because;   /* NULL if the trace can tell */
	const char *partial_because;   /* NULL if the calls are those of the report's allocations; else no share */
};

/* The caller frees its sites. */
void kernel_summarise(struct kernel_summary *summary, const struct report *report);
