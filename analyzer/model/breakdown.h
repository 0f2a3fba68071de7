/* The costs by something other than site. In a diff they are differences. The caller frees each list. */
#pragma once
#include "analyzer/model/report.h"

/* A process or a thread. In a diff they are paired by name and order, and one of the baseline's may stand alone. */
struct owner {
	const struct process *process;
	uint32_t tid;      /* 0 for a process */
	const char *name;  /* the command, or the thread's name */
	const char *title; /* the same, unless the process has rewritten its command line */
	struct costs costs;
	bool allocated;
};

typedef VEC(struct owner) owner_list;

/* Those that the filter selects, in the order in which they began. Threads that never allocated are left out. */
owner_list report_owners(const struct report *report, bool threads);

/* At most `limit` of those that allocated, by peak and then by allocations. */
ranking top_owners(const owner_list *owners, size_t limit);

struct bucket {
	uint64_t from, to; /* inclusive: bytes, or milliseconds */
	int64_t count;
	int64_t bytes; /* 0 for lifetimes */
};

typedef VEC(struct bucket) bucket_list;

/* From the first bucket that is not empty to the last. Lifetimes are of freed blocks, to the nearest clock tick. */
bucket_list report_sizes(const struct report *report);
bucket_list report_lifetimes(const struct report *report);

/* How long the freed blocks of a site lived. */
struct site_lifetimes {
	const struct site *site;
	int64_t freed, within_tick;
	uint64_t median_ms, longest_ms; /* upper bounds */
};

typedef VEC(struct site_lifetimes) site_lifetime_list;

/* The sites that freed most blocks, and those that freed most after a tick. It needs a detailed timeline, and no diff.
 */
site_lifetime_list report_site_lifetimes(const struct report *report, size_t limit);

struct mapping_site {
	const struct site *site;
	struct costs costs;
};

typedef VEC(struct mapping_site) mapping_list;

/* Whether so many mapped bytes deserve mention beside the heap. */
bool mappings_matter(const struct report *report, int64_t bytes);

/* The mapped ledger's sites by peak, for a report of the heap. Empty in a diff, or if they do not matter. */
mapping_list report_mappings(const struct report *report, size_t limit);
