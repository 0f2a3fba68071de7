/* Why a process's resident memory is larger than its heap. */
#pragma once
#include "analyzer/model/report.h"
#include "common/trace/resident_fact.h"

struct resident_part_name {
	const char *key;     /* in JSON */
	const char *label;   /* "heap, live" */
	const char *meaning; /* a few words */
};

extern const struct resident_part_name resident_part_names[PART_COUNT];

/* One process at two moments: the one with the highest RSS among those that the filter selects. */
struct resident_split {
	const struct process *process; /* NULL, and the rest zero, if no snapshot was taken */
	const struct resident_snapshot *at[MOMENT_COUNT];
	uint64_t rss_bytes[MOMENT_COUNT];
	size_t process_count; /* of those that could have been chosen */
};

struct pinning_site {
	const struct site *site;
	uint64_t pinned_bytes;
};

struct library_row {
	const char *path;
	uint64_t resident_bytes[MOMENT_COUNT];
};

struct resident_advice {
	const char *setting; /* a value for GLIBC_TUNABLES; NULL if the advice is to change the program */
	const char *text;    /* whole sentences */
};

/* It borrows from the report. No text here is escaped. */
struct resident_analysis {
	const struct report *report;
	struct resident_split split;
	struct resident_split before; /* the baseline's; everything else describes the newer side of a diff */
	const char *absence;          /* a sentence that says why there is no split; NULL if there is one */

	enum resident_moment focus;         /* of pinning, explanations and advice: when most was not live heap */
	VEC(struct pinning_site) pinning;   /* largest first; empty if free heap is negligible */
	VEC(struct library_row) libraries;  /* all mapped files, largest first; they add up to PART_FILE */
	word_list explanations;             /* paragraphs, the main one first */
	VEC(struct resident_advice) advice; /* best first */
	word_list caveats;                  /* what is estimated or missing: a view shows them all */
};

void resident_analyse(struct resident_analysis *analysis, const struct report *report);

/* The site that pins a good part of the free heap; NULL if none does. */
const struct site *resident_top_pinner(const struct resident_analysis *analysis);

void resident_analysis_destroy(struct resident_analysis *analysis);
