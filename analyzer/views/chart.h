/* A cost over time, stacked by the sites that matter most. In a diff it is that of the newer side. */
#pragma once
#include "analyzer/model/report.h"

/* Live bytes, and the two counts since the start. The counts have bands only if the timeline is detailed. */
enum chart_kind { CHART_CONSUMED, CHART_ALLOCATIONS, CHART_TEMPORARY, CHART_KIND_COUNT };

struct chart_band {
	const struct site *site; /* NULL: all other sites */
	int64_t *values;         /* one per point */
	int64_t highest;
};

struct chart_point {
	uint64_t time_ms; /* the end of its interval */
	int64_t total;    /* the sum of the bands */
	int64_t highest;  /* within the interval */
	int64_t rss;      /* the highest within the interval; 0 if unknown, and in a chart of counts */
	int64_t baseline; /* its total at that time; 0 after its end, and outside a diff */
};

struct chart {
	VEC(struct chart_point) points;
	VEC(struct chart_band) bands; /* highest first; "others" comes last, and only if it holds anything */
};

/* At most `max_sites` sites get a band. In the chart of live bytes, up to half are kept for sites that are growing. */
void chart_build(struct chart *chart, const struct report *report, enum chart_kind kind, size_t max_sites);
void chart_destroy(struct chart *chart);

/* The point whose interval holds the time, or the last. The chart must have one. */
size_t chart_point_at(const struct chart *chart, uint64_t time_ms);

/* The metric to format its values with. */
enum metric chart_metric(enum chart_kind kind);
