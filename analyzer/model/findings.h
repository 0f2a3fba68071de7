/* What a report concludes. Programs go by a finding's code, never by its words. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum finding_level {
	FINDING_INCOMPLETE, /* the figures miss something */
	FINDING_WARNING,
	FINDING_NOTE, /* how to read the figures */
	FINDING_HINT, /* what to look at or try next */
};

/* Most important first. Each has a name and a level in findings.c, and an entry in xtrack_print(1). */
enum finding_code {
	FOUND_BUDGET,
	FOUND_INCOMPLETE,
	FOUND_UNTRACED,
	FOUND_RECORDER_WARNING,
	FOUND_MISSED_FREES,
	FOUND_PEAK_RANGE,
	FOUND_NO_MATCH,
	FOUND_LOST,
	FOUND_GROWING,
	FOUND_HIDDEN_POOL,
	FOUND_UNNAMED_JIT,
	FOUND_RSS_GAP,
	FOUND_TRIM_CHURN,
	FOUND_MMAP_CHURN,
	FOUND_UNTOUCHED,
	FOUND_REGROWTH,
	FOUND_RUNTIME_LEAK,
	FOUND_TURNOVER,
	FOUND_MAPPINGS,
	FOUND_FEW_ALLOCATIONS,
	FOUND_KILLED,
	FOUND_TUNABLE,
	FOUND_BAD_SUPPRESSION,
	FOUND_UNKNOWN_RUNTIME,
	FOUND_NOT_CHECKED,
	FOUND_LEAK_CHECK,
	FOUND_MOMENT,
	FOUND_FILTERED,
	FOUND_SAMPLED,
	FOUND_WINDOW,
	FOUND_DETACHED,
	FOUND_SUMMED,
	FOUND_MAPPED_LEDGER,
	FOUND_MIXED_RECORDERS,
	FOUND_RECORDER_NOTE,
	FOUND_KERNEL_CALLS,
	FOUND_WRAPPER,
	FOUND_MISSING_NAMES,
	FINDING_CODE_COUNT,
};

struct finding {
	enum finding_level level;
	enum finding_code code;
	const struct site *site; /* NULL unless it is about one */
	const char *text;        /* whole sentences: the site, then the figure, then what to do */
	int64_t stake;           /* such as bytes; among findings of one code, the largest comes first */
};

/* "incomplete", "warning", "note" or "hint" */
const char *finding_level_name(enum finding_level level);

/* As in JSON: "rss_gap" */
const char *finding_code_name(enum finding_code code);

/* Whether something is wrong with the program or the trace, as against how to read the figures. */
static inline bool finding_is_problem(const struct finding *finding)
{
	return finding->level != FINDING_NOTE && finding->code != FOUND_KILLED && finding->code != FOUND_MISSING_NAMES;
}
