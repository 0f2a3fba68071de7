/* The metrics: what sites are ranked by, budgets limit and every output shows. */
#pragma once
#include "common/base/units.h"

enum metric { METRIC_ALLOCATIONS, METRIC_TEMPORARY, METRIC_PEAK, METRIC_LEAKED, METRIC_LOST, METRIC_COUNT };

/* For help texts and messages, which need a literal. A test compares it with the table. */
#define METRIC_NAMES "allocations, temporary, peak, leaked or lost"

/* Signed, so that the same type holds differences. In a sampled heap they are estimates. An unknown metric is 0. */
struct costs {
	union {
		struct {
			int64_t allocations, temporary, peak_bytes, leaked_bytes, lost_bytes; /* as in enum metric */
		};
		int64_t metric[METRIC_COUNT];
	};
	int64_t leaked_allocations, allocated_bytes, lost_allocations;
};

static inline bool has_any_metric(const struct costs *costs)
{
	for (int metric = 0; metric < METRIC_COUNT; metric++)
		if (costs->metric[metric] != 0)
			return true;
	return false;
}

enum metric_unit { UNIT_COUNT, UNIT_BYTES };

struct metric_info {
	const char *name; /* in options, budgets and JSON's sections */
	const char *json_key;
	const char *title, *short_title; /* of a column, and of a narrow one */
	const char *after_figure;        /* "2.10M at the peak" */
	const char *meaning;
	const char *pprof_type; /* NULL if one of Go's standard sample types holds it */
	enum metric_unit unit;
	bool known_when_sampled;
};

extern const struct metric_info metrics[METRIC_COUNT];

/* Reports keep the order of heaptrack_print's sections. Interactive views put the most useful column first. */
extern const enum metric metrics_in_report_order[], metrics_in_column_order[];

/* Finds the metric whose name is the first `length` characters of `name`, in any letter case. */
bool metric_parse(const char *name, size_t length, enum metric *metric);

/* A count or a size, as suits the metric. */
struct short_text format_metric(enum metric metric, int64_t value);
