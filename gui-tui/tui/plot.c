#include "gui-tui/tui/plot.h"

#include <math.h>
#include <string.h>

enum { AXIS_WIDTH = 8, EIGHTHS = 8, ROWS_PER_LABEL = 3, COLUMNS_PER_LABEL = 14 };

/* An RSS that is this many times the heap would flatten it, and gets a scale of its own. */
enum { MAX_RSS_FACTOR = 3 };

/* A plot fitted to its area. */
struct canvas {
	const struct plot *plot;
	struct rect area;
	double top, rss_top; /* the values at its upper edge */
};

struct plot plot_of(const struct report *report, const struct chart *chart, enum chart_kind kind)
{
	const struct filter *filter = &report->options.request.filter;
	struct plot plot = { .chart = chart, .metric = chart_metric(kind) };

	plot.to_ms = chart->points.count ? vec_last(&chart->points)->time_ms : 0;
	if (filter->to.set && !filter->to.mark)
		plot.to_ms = MIN(plot.to_ms, filter->to.ms);
	if (filter->from.set && !filter->from.mark && filter->from.ms < plot.to_ms)
		plot.from_ms = filter->from.ms;
	return plot;
}

size_t plot_band_index(const struct chart *chart, const struct chart_band *band)
{
	return band->site ? (size_t)(band - chart->bands.items) : BAND_COUNT;
}

static uint64_t time_at(const struct canvas *canvas, int edge)
{
	const struct plot *plot = canvas->plot;

	return plot->from_ms + (uint64_t)((double)(plot->to_ms - plot->from_ms) * edge / canvas->area.width);
}

static int column_at(const struct canvas *canvas, uint64_t time_ms)
{
	const struct plot *plot = canvas->plot;
	double part = ((double)time_ms - (double)plot->from_ms) / (double)MAX(plot->to_ms - plot->from_ms, 1);

	return (int)fmin(fmax(ceil(part * canvas->area.width) - 1, 0), canvas->area.width - 1);
}

/* Of the points in a column the highest stands for all, so that no spike is lost. */
static struct chart_point sample_column(const struct canvas *canvas, int column, size_t *shown)
{
	const struct chart *chart = canvas->plot->chart;
	size_t last = chart_point_at(chart, time_at(canvas, column + 1));
	struct chart_point sample = chart->points.items[last];

	*shown = last;
	for (size_t i = chart_point_at(chart, time_at(canvas, column) + 1); i < last; i++) {
		const struct chart_point *point = &chart->points.items[i];

		if (point->total > sample.total) {
			sample.total = point->total;
			*shown = i;
		}
		sample.highest = MAX(sample.highest, point->highest);
		sample.rss = MAX(sample.rss, point->rss);
		sample.baseline = MAX(sample.baseline, point->baseline);
	}
	return sample;
}

static void choose_scales(struct canvas *canvas)
{
	int64_t highest = 1, rss = 1;
	size_t shown;

	for (int column = 0; column < canvas->area.width; column++) {
		struct chart_point sample = sample_column(canvas, column, &shown);

		highest = MAX(highest, MAX(sample.highest, sample.baseline));
		rss = MAX(rss, sample.rss);
	}
	canvas->rss_top = (double)MAX(highest, rss);
	canvas->top = rss / MAX_RSS_FACTOR > highest ? (double)highest : canvas->rss_top;
}

static int row_of_value(const struct canvas *canvas, int64_t value, double top)
{
	return value > 0 ? (int)ceil((double)value / top * canvas->area.height) - 1 : -1;
}

/* The band at a height given in eighths of a row; NULL above the stack. */
static const struct chart_band *band_at(const struct canvas *canvas, size_t point, int eighth)
{
	double value = (eighth + 0.5) / (canvas->area.height * EIGHTHS) * canvas->top;

	vec_for(band, &canvas->plot->chart->bands) {
		value -= (double)band->values[point];
		if (value < 0)
			return band;
	}
	return NULL;
}

static short colour_of(const struct plot *plot, const struct chart_band *band)
{
	return band ? band_colour(plot_band_index(plot->chart, band), band == plot->selected_band) : DEFAULT_COLOUR;
}

/* The band that takes most of these eighths; the selected one wins a tie. */
static const struct chart_band *main_band(const struct plot *plot, const struct chart_band **eighths, int count)
{
	const struct chart_band *best = NULL;

	for (int i = 0, run = 0, longest = 0; i < count; i++) {
		run = i > 0 && eighths[i] == eighths[i - 1] ? run + 1 : 1;
		if (run > longest || (run == longest && eighths[i] == plot->selected_band)) {
			longest = run;
			best = eighths[i];
		}
	}
	return best;
}

/* A cell has room for two colours. Where the stack ends in it, the outline matters more than thin bands do. */
static bool draw_bands(const struct canvas *canvas, struct pen pen, size_t point, int row)
{
	static const char *const blocks[EIGHTHS] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const struct plot *plot = canvas->plot;
	const struct chart_band *eighths[EIGHTHS];
	bool fine = theme_has_utf8() && theme_has_colour();
	struct ink colour = ink(INK_PLAIN);
	int filled = 0;

	while (filled < EIGHTHS && (eighths[filled] = band_at(canvas, point, row * EIGHTHS + filled)))
		filled++;
	if (filled < (fine ? 1 : EIGHTHS / 2))
		return false;

	const struct chart_band *band = main_band(plot, eighths, filled);

	if (fine && filled == EIGHTHS) {
		band = eighths[0];
		for (filled = 1; filled < EIGHTHS && eighths[filled] == band;)
			filled++;
		colour.background =
			colour_of(plot, filled < EIGHTHS ? main_band(plot, eighths + filled, EIGHTHS - filled) : band);
	}
	colour.foreground = colour_of(plot, band);
	pen_text(&pen, colour,
	         fine ? blocks[filled - 1]
	              : band_pattern(plot_band_index(plot->chart, band), band == plot->selected_band));
	return true;
}

static void draw_over(const struct canvas *canvas, int column, int row, enum style style, enum glyph mark)
{
	const struct plot *plot = canvas->plot;
	struct pen pen = pen_at(canvas->area, canvas->area.height - 1 - row);
	struct ink colour = ink(style);
	size_t point;

	sample_column(canvas, column, &point);
	colour.background = colour_of(plot, band_at(canvas, point, row * EIGHTHS + EIGHTHS / 2));
	pen_take(&pen, column);
	pen_text(&pen, colour, glyph(mark));
}

static void draw_column(const struct canvas *canvas, int column)
{
	size_t point;
	struct chart_point sample = sample_column(canvas, column, &point);

	for (int row = 0; row < canvas->area.height; row++) {
		struct pen pen = pen_at(canvas->area, canvas->area.height - 1 - row);
		bool spikes = (double)(sample.highest - sample.total) * canvas->area.height > canvas->top / 2;

		pen_take(&pen, column);
		if (!draw_bands(canvas, pen, point, row) && spikes &&
		    row <= row_of_value(canvas, sample.highest, canvas->top))
			pen_text(&pen, ink(INK_FAINT), glyph(GLYPH_SPIKE));
	}
	if (sample.rss > 0)
		draw_over(canvas, column, row_of_value(canvas, sample.rss, canvas->rss_top), INK_PLAIN, GLYPH_RSS);
	if (sample.baseline > 0)
		draw_over(canvas, column, row_of_value(canvas, sample.baseline, canvas->top), INK_WARNING,
		          GLYPH_BASELINE);
}

static struct short_text axis_text(enum metric metric, double value)
{
	struct short_text text = format_bytes(llround(fmin(value, 0x1p62)));
	char *last = text.text + strlen(text.text) - 1;

	if (metric != METRIC_PEAK && *last == 'B')
		*last = '\0';
	return text;
}

static void draw_value_axis(const struct canvas *canvas, struct rect axis)
{
	for (int row = 0; row < axis.height; row++) {
		struct pen pen = pen_at(axis, row);
		bool labelled = row % ROWS_PER_LABEL == 0;

		pen_text_right(&pen, ink(INK_FAINT), glyph(labelled ? GLYPH_AXIS_TICK : GLYPH_BAR));
		if (labelled)
			pen_text_right(
				&pen, ink(INK_FAINT),
				axis_text(canvas->plot->metric, canvas->top * (axis.height - row) / axis.height).text);
	}
}

static void draw_rss_axis(const struct canvas *canvas, struct rect axis)
{
	const struct short_text texts[] = { axis_text(METRIC_PEAK, canvas->rss_top), { "RSS" } };

	for (int row = 0; row < axis.height; row++) {
		struct pen pen = pen_at(axis, row);

		pen_print(&pen, ink(INK_FAINT), "%s%s", glyph(GLYPH_BAR),
		          row < (int)LENGTH(texts) ? texts[row].text : "");
	}
}

static void draw_time_axis(const struct canvas *canvas, struct pen pen)
{
	const struct plot *plot = canvas->plot;
	int first = column_at(canvas, MIN(plot->mark_ms, plot->cursor_ms));
	int last = column_at(canvas, MAX(plot->mark_ms, plot->cursor_ms));

	if (plot->has_mark) {
		pen_take(&pen, first);
		pen_repeat(&pen, ink(INK_SELECTED), " ", last - first + 1);
		return;
	}
	pen_text_right(&pen, ink(INK_FAINT), format_duration(plot->to_ms).text);
	while (pen_room(&pen) >= COLUMNS_PER_LABEL * 2 / 3) {
		uint64_t time_ms = time_at(canvas, pen.x - canvas->area.x);
		struct pen label = pen_take(&pen, COLUMNS_PER_LABEL);

		pen_text(&label, ink(INK_FAINT), format_duration(time_ms).text);
	}
}

static void draw_time_line(const struct canvas *canvas, uint64_t time_ms)
{
	for (int row = 0; row < canvas->area.height; row++)
		draw_over(canvas, column_at(canvas, time_ms), row, INK_STRONG, GLYPH_BAR);
}

int plot_draw(const struct plot *plot, struct rect area)
{
	struct rect time_axis = rect_take_bottom(&area, 1), value_axis = rect_take_left(&area, AXIS_WIDTH);
	struct canvas canvas = { .plot = plot, .area = area };

	canvas.area.width--;
	if (canvas.area.height < 1 || canvas.area.width < AXIS_WIDTH || plot->chart->points.count == 0)
		return 1;
	choose_scales(&canvas);
	if (canvas.rss_top > canvas.top) {
		canvas.area.width -= AXIS_WIDTH - 1;
		choose_scales(&canvas);
		rect_take_left(&area, canvas.area.width);
		draw_rss_axis(&canvas, area);
	}
	for (int column = 0; column < canvas.area.width; column++)
		draw_column(&canvas, column);
	if (plot->has_mark)
		draw_time_line(&canvas, plot->mark_ms);
	if (plot->has_cursor)
		draw_time_line(&canvas, plot->cursor_ms);
	draw_value_axis(&canvas, value_axis);
	time_axis.x = canvas.area.x;
	time_axis.width = canvas.area.width;
	draw_time_axis(&canvas, pen_at(time_axis, 0));
	return canvas.area.width;
}
