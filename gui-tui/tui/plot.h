/* Draws a stacked chart with its axes. */
#pragma once
#include "analyzer/views/chart.h"
#include "gui-tui/tui/paint.h"

struct plot {
	const struct chart *chart;
	enum metric metric;
	uint64_t from_ms, to_ms; /* the part of the run that it spans */
	const struct chart_band *selected_band;
	bool has_cursor, has_mark;
	uint64_t cursor_ms, mark_ms;
};

/* The whole run, or the time range that the report is of. */
struct plot plot_of(const struct report *report, const struct chart *chart, enum chart_kind kind);

/* Returns the number of columns that the time range is spread over. */
int plot_draw(const struct plot *plot, struct rect area);

/* Its index for band_colour(). */
size_t plot_band_index(const struct chart *chart, const struct chart_band *band);
