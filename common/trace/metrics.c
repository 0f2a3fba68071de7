#include "common/trace/metrics.h"

#include <string.h>

const struct metric_info metrics[METRIC_COUNT] = {
	[METRIC_ALLOCATIONS] = {
		.name = "allocations",
		.json_key = "allocations",
		.title = "Allocations",
		.short_title = "Allocs",
		.after_figure = "allocations",
		.meaning = "Calls that returned a block",
		.unit = UNIT_COUNT,
		.known_when_sampled = true,
	},
	[METRIC_TEMPORARY] = {
		.name = "temporary",
		.json_key = "temporary",
		.title = "Temporary",
		.short_title = "Temp",
		.after_figure = "temporary",
		.meaning = "Blocks freed before their thread allocated again",
		.pprof_type = "temporary_objects",
		.unit = UNIT_COUNT,
	},
	[METRIC_PEAK] = {
		.name = "peak",
		.json_key = "peak_bytes",
		.title = "Peak",
		.short_title = "Peak",
		.after_figure = "at the peak",
		.meaning = "Bytes live when the total was highest",
		.pprof_type = "peak_space",
		.unit = UNIT_BYTES,
		.known_when_sampled = true,
	},
	[METRIC_LEAKED] = {
		.name = "leaked",
		.json_key = "leaked_bytes",
		.title = "Leaked",
		.short_title = "Leaked",
		.after_figure = "leaked",
		.meaning = "Bytes still live when their process or the recording ended",
		.unit = UNIT_BYTES,
		.known_when_sampled = true,
	},
	[METRIC_LOST] = {
		.name = "lost",
		.json_key = "lost_bytes",
		.title = "Lost",
		.short_title = "Lost",
		.after_figure = "lost",
		.meaning = "Leaked bytes that no pointer leads to",
		.pprof_type = "lost_space",
		.unit = UNIT_BYTES,
	},
};

const enum metric metrics_in_report_order[] = { METRIC_ALLOCATIONS, METRIC_PEAK, METRIC_LEAKED, METRIC_TEMPORARY,
	                                        METRIC_LOST };
const enum metric metrics_in_column_order[] = { METRIC_PEAK, METRIC_LEAKED, METRIC_LOST, METRIC_ALLOCATIONS,
	                                        METRIC_TEMPORARY };

_Static_assert(LENGTH(metrics_in_report_order) == METRIC_COUNT && LENGTH(metrics_in_column_order) == METRIC_COUNT,
               "each order lists every metric");

bool metric_parse(const char *name, size_t length, enum metric *metric)
{
	for (enum metric candidate = 0; candidate < METRIC_COUNT; candidate++) {
		if (strlen(metrics[candidate].name) == length &&
		    strncasecmp(name, metrics[candidate].name, length) == 0) {
			*metric = candidate;
			return true;
		}
	}
	return false;
}

struct short_text format_metric(enum metric metric, int64_t value)
{
	return metrics[metric].unit == UNIT_BYTES ? format_bytes(value) : format_count(value);
}
