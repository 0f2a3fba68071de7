/* What keeps a site's blocks reachable, as the leak checks found it. */
#pragma once
#include "analyzer/model/report.h"

/* The one that holds most of a site. */
struct holder {
	const char *kind;                              /* as in JSON: "global" */
	const char *name;                              /* "audit_trail", "the stack of thread 12" */
	const struct site *between[LIMIT_HOLDER_PATH]; /* the sites of the blocks on the way, from the holder on */
	size_t between_count;
	bool is_cut;
	int64_t bytes, site_bytes; /* that it holds; that all of the site's known holders do */
};

void holders_find(struct report *report);

/* NULL if it is not known. In a diff, it is the newer side's. */
const struct holder *report_holder(const struct report *report, const struct site *site);

/* "held by audit_trail, through main at shop.cpp:17", with at most so many of the sites between. */
const char *holder_words(const struct report *report, const struct holder *holder, size_t max_between);
