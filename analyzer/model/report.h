/*
 * The model that every view renders: traces added up, a baseline taken off, leaks suppressed, and stacks grouped
 * under their sites. Stack, process and thread ids are those of `profile.catalog`. Functions that take a const report
 * fill caches inside it, so one thread uses a report at a time. What they return lives as long as the report, unless
 * it says otherwise. No text here is escaped.
 */
#pragma once
#include "analyzer/model/findings.h"
#include "analyzer/read/profile.h"

/* Zeroed and given a trace, it asks for the usual report. The report borrows the strings. */
struct report_options {
	word_list traces;
	struct follower *follower; /* optional; it then gives the one trace, under a request of its own */
	const char *baseline;      /* NULL: none, or with `baseline_at` the one trace itself */
	struct time_bound baseline_at;
	enum ledger_id ledger;
	struct load_request request; /* the filter applies to every trace; the observer does not see the baseline */

	word_list suppression_files, alloc_functions, own_code;
	VEC(struct budget) budgets;
	bool no_wrapper_detection;
	bool no_builtin_suppressions, no_embedded_suppressions;
	bool full_templates;
};

/* One line of a backtrace. */
struct display_frame {
	const char *function;      /* in full; "libfoo.so+0x1a2b" if it has no name; "??" for an empty stack */
	const char *file, *module; /* paths; "" if unknown */
	uint32_t line;
	name_id function_id; /* equal for equal `function` */
	uint32_t frame;      /* in the catalog */
	bool nameless;
	bool inlined; /* into the frame that the walk gives next */
	bool is_user; /* not an allocator, a wrapper or a runtime library */
	bool is_own;  /* nor any other library's */
};

/* A line of interpreted or generated code. */
static inline bool frame_is_script(const struct display_frame *frame)
{
	return !*frame->module && *frame->file;
}

enum site_change { SITE_KEPT, SITE_NEW, SITE_VANISHED };

/* "kept", "new", "vanished" */
extern const char *const site_change_names[];

struct site {
	uint32_t id; /* its index in report.sites; beyond them if it has no rows */
	struct display_frame where;
	const char *runtime_use; /* if no frame is the user's, what the runtime keeps there, if known; else NULL */
	struct costs costs;
	struct costs before;        /* in the baseline */
	struct variances variances; /* all 0 unless sampled */
	enum site_change change;
	const uint32_t *rows; /* indexes into report.rows */
	uint32_t row_count;
	int64_t growth_bytes_per_s; /* 0 unless it is growing, in either ledger; in a diff, of the newer side */
};

/* A site whose live bytes keep rising while a process works. */
struct growth {
	const struct site *site;
	enum ledger_id ledger;
	int64_t bytes_per_s;
	size_t process_count;

	/* In the process in which it gained most */
	enum process_id process;
	const int64_t *live_bytes; /* at equal steps through that process's life */
	size_t length;
	int64_t highest_bytes, gained_bytes;
	uint64_t duration_ms; /* without idle time */
	bool is_steady, is_freed_at_end;
	bool mostly_waits; /* the process, as a service or a desktop program does */
};

struct suppression_use {
	const char *pattern;
	const char *origin; /* "built-in", "embedded" or the file's path */
	int64_t stacks, bytes, allocations;
};

struct report {
	struct report_options options;
	struct profile profile;      /* all traces added up, with suppressed leaks taken out of its ledgers */
	struct profile baseline;     /* its ids are its own; zeroed unless `is_diff` */
	const struct ledger *ledger; /* the chosen one of `profile`: timeline, histograms, threads, processes */
	size_t run_count;            /* the files of one run count once */
	bool is_diff;
	bool complete;         /* on both sides */
	word_list untraced;    /* the recorder's sentences about processes that are in no figure, on either side */
	bool sampled;          /* either side's costs are estimates, and temporaries are unknown */
	uint64_t sample_bytes; /* the largest of any trace; 0 unless `sampled` */

	/* In a diff, these and all other costs are the traces minus the baseline. */
	struct costs totals;
	struct variances variances;
	int64_t suppressed_bytes, peak_rss_bytes, peak_pss_bytes;
	bool knows_pss;
	struct costs totals_before;

	/* In a diff, a row stands for all stacks with the same functions, and rows whose costs are all 0 are kept. */
	const struct stack_costs *rows;
	const struct costs *rows_before;       /* beside `rows`; NULL unless `is_diff` */
	const struct variances *row_variances; /* beside `rows`; NULL unless `sampled` */
	size_t row_count;

	VEC(struct site *) sites;                 /* those that have rows, in no order */
	VEC(struct growth) growing;               /* fastest first; of the heap's report, in both ledgers */
	word_list wrappers;                       /* that were detected and looked through, most used first */
	VEC(struct suppression_use) suppressions; /* those that hid something, most bytes first */
	VEC(struct finding) findings;             /* most important first */

	struct report_internals *internals;
};

/* Either way the caller destroys the report, and does not move it. The options' lists must outlive it. */
bool report_load(struct report *report, const struct report_options *options, struct xt_error *err);

/* The same from profiles in memory, which it takes over and zeroes. `baseline` may be NULL. */
bool report_build(struct report *report, const struct report_options *options, struct profile *profile,
                  struct profile *baseline, struct xt_error *err);

void report_destroy(struct report *report);

/* NULL if the report knows the metric. Otherwise words to show in place of its figures: "unknown in a sampled trace".
 */
const char *report_why_unknown(const struct report *report, enum metric metric);

static inline bool report_knows(const struct report *report, enum metric metric)
{
	return !report_why_unknown(report, metric);
}

/* Whether a metric that the report knows may still miss processes, as `lost` does those that were not checked. */
bool report_is_partial(const struct report *report, enum metric metric);

/* For a process of `profile`. */
bool report_knows_in(const struct report *report, enum metric metric, const struct process *process);

/* Takes over the text, and returns an equal one that lives as long as the report. */
const char *report_keep(const struct report *report, char *text);
#define report_format(report, ...) report_keep(report, xasprintf(__VA_ARGS__))

/* Sites */

/* For any stack, with or without costs. Never NULL. */
const struct site *report_site_of(const struct report *report, uint32_t stack);

/* For a sentence: "function at file.c:12", "function in libfoo.so" or "libfoo.so+0x1a2b". A long name is cut. */
const char *report_frame_words(const struct report *report, const struct display_frame *frame);
#define report_site_words(report, site) report_frame_words(report, &(site)->where)

/* Indexes of sites or rows. The caller frees it with vec_free(). */
typedef VEC(uint32_t) ranking;

/* At most `limit` whose cost is not 0, largest first. In a diff, regressions come first, then the largest savings. */
ranking report_top_sites(const struct report *report, enum metric metric, size_t limit);
ranking report_top_rows(const struct report *report, const struct site *site, enum metric metric,
                        size_t limit); /* NULL: all */

/* The same without those under 1% of all sites' costs and, in a diff, without changes that are small on any scale. */
ranking report_notable_sites(const struct report *report, enum metric metric, size_t limit);

/* Whether any site is notable in any cost. */
bool report_differs(const struct report *report);

/* Sites whose live bytes keep rising through the later part of the run, fastest first. */
ranking report_growing_sites(const struct report *report, size_t limit);

/* Half the width of an estimate's confidence interval. */
enum { REPORT_CONFIDENCE_PERCENT = 95 };
int64_t report_error(double variance);

/* The command line, or what the process made of it. */
const char *report_process_title(const struct report *report, enum process_id process);

/* Frames */

/* struct frame_walk walk = report_walk(report, stack); while (frame_walk_next(&walk, &frame)) ... */
struct frame_walk {
	const struct report *report;
	uint32_t node, symbol;
	uint8_t least_rank; /* frames below this enum code_rank are passed over */
	bool trims, done;
};

/* Innermost first, without operator new, and ending at main or the thread's own function. At least one frame. */
struct frame_walk report_walk(const struct report *report, uint32_t stack);
bool frame_walk_next(struct frame_walk *walk, struct display_frame *frame);

/* As heaptrack shortens it, "std::vector<>::push_back(int const&)", unless the options ask for full templates. */
const char *report_short_name(const struct report *report, name_id function);

/* For narrow places: also without return type and parameters, "std::vector<>::push_back". */
const char *report_brief_name(const struct report *report, name_id function);

/* Shortens a name to so many bytes, and keeps its crate or namespace, the start of its type, and its last part. */
const char *report_fitted_name(const struct report *report, const char *name, size_t bytes);

/* The functions that the linker folded into this one. The two forms above mention them. */
word_list report_twins(const struct report *report, name_id function);

/* The named wrapper or library function that the site called on its heaviest stack. False if there is none. */
bool report_site_via(const struct report *report, const struct site *site, enum metric metric,
                     struct display_frame *via);
