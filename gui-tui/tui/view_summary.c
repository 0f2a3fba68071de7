/* Summary: totals, the heap over time, what is growing, and every site. */
#include <stdio.h>

#include "gui-tui/tui/plot.h"
#include "gui-tui/tui/rows.h"

enum { MIN_LIST_ROWS = 6, MIN_PLOT_ROWS = 5, MAX_PLOT_ROWS = 16, MIN_TILE_WIDTH = 13, MAX_TILE_WIDTH = 22 };

struct summary {
	const struct site *fastest_growing;
};

static const struct chart_band *band_of(const struct chart *chart, const struct site *site)
{
	vec_for(band, &chart->bands)
		if (band->site == site)
			return band;
	return NULL;
}

static struct list_row site_row(struct app *app, const struct site *site)
{
	const struct chart *chart = &app->snapshot->charts[CHART_CONSUMED];
	const struct chart_band *band = band_of(chart, site);
	struct list_row row = row_of_site(app, site);

	row.band = band ? plot_band_index(chart, band) + 1 : 0;
	row.fold = FOLD_LEAF;
	if (site->change != SITE_KEPT)
		row.name = app_text(app, "(%s) %s", site->change == SITE_NEW ? "new" : "gone", row.name);
	return row;
}

static void fill(struct app *app, struct view *view)
{
	const struct report *report = app_report(app);
	struct summary *summary = view->state;
	struct list *list = view->focus = &view->list;
	AUTO_FREE ranking growing = report_growing_sites(report, 1);

	summary->fastest_growing = growing.count && !report->is_diff ? report->sites.items[growing.items[0]] : NULL;
	list_clear(list, nothing_to_show(app));
	if (summary->fastest_growing)
		add_growth_column(list);
	add_cost_columns(app, list, false);
	add_code_columns(list, "Site");
	add_share_column(app, list);

	/* Growth too slight for the chart is named, but does not push the large sites down the list. */
	bool growth_leads =
		summary->fastest_growing && band_of(&app->snapshot->charts[CHART_CONSUMED], summary->fastest_growing);

	list_sort_by(list, growth_leads ? FIELD_GROWTH : (int)app->metric, app->metric);
	vec_for(site, &report->sites)
		if (has_any_metric(&(*site)->costs))
			vec_push(&list->rows, site_row(app, *site));
	list_sort(list, &list->rows);
	list_finish(list);
}

static void draw_tile(struct rect *area, int width, const char *title, struct ink colour, const char *value)
{
	struct rect tile = rect_take_left(area, width);
	struct pen upper = pen_at(tile, 0), lower = pen_at(tile, 1);

	if (tile.width < MIN_TILE_WIDTH * 2 / 3)
		return;
	colour.bold = true;
	pen_print(&upper, ink(INK_FAINT), " %s", title);
	pen_print(&lower, colour, " %s", value);
}

static void draw_figure(struct rect *area, int width, const char *title, struct cell cell)
{
	struct short_text figure = format_figure(&cell);

	draw_tile(area, MAX(width, text_width(figure.text, area->width) + 2), title,
	          cell.is_change ? ink_of_change(cell.value) : ink(INK_PLAIN), figure.text);
}

static const char *tile_title(const struct app *app, enum metric metric)
{
	if (metric == METRIC_PEAK)
		return app_report(app)->options.ledger == LEDGER_HEAP ? "Peak heap" : "Peak mapped";
	return metric == METRIC_LEAKED && app_is_live(app) ? "Live now" : metrics[metric].title;
}

static void draw_totals(const struct app *app, struct rect area)
{
	const struct report *report = app_report(app);
	int width = MIN(MAX(area.width / (METRIC_COUNT + 2), MIN_TILE_WIDTH), MAX_TILE_WIDTH);
	struct cell rss = { CELL_BYTES, .is_change = report->is_diff, .is_unknown = !report->profile.peak_rss_bytes,
		            .value = report->peak_rss_bytes };

	for (int i = 0; i < METRIC_COUNT; i++) {
		enum metric metric = metrics_in_column_order[i];

		draw_figure(&area, width, tile_title(app, metric),
		            cost_cell(report, metric, report->totals.metric[metric]));
	}
	draw_figure(&area, width, "Peak RSS", rss);
	draw_tile(&area, width, "Duration", ink(INK_PLAIN), format_duration(report->profile.duration_ms).text);
}

/* The finding that matters most. Not that a live trace has not ended, nor a hint beside the news of growth. */
static const struct finding *main_finding(const struct app *app, const struct summary *summary)
{
	vec_for(finding, &app_report(app)->findings)
		if (!(finding->level == FINDING_INCOMPLETE && app_is_live(app)) &&
		    !(finding->level == FINDING_HINT && summary->fastest_growing))
			return finding;
	return NULL;
}

static void draw_finding(const struct report *report, const struct finding *finding, struct pen pen)
{
	char more[40];

	snprintf(more, sizeof(more), " i: %zu note%s ", report->findings.count, report->findings.count > 1 ? "s" : "");
	pen_text_right(&pen, ink(INK_ACCENT), more);
	pen_print(&pen, ink(finding->level <= FINDING_WARNING ? INK_WARNING : INK_FAINT), " %s", finding->text);
}

static void draw_growth(const struct app *app, const struct site *site, struct pen pen)
{
	struct ink alarm = ink(INK_GROWTH);

	alarm.bold = true;
	pen_print(&pen, alarm, " %s Growing by %s/s: ", glyph(GLYPH_UP), format_bytes(site->growth_bytes_per_s).text);
	pen_text(&pen, ink(INK_STRONG), report_brief_name(app_report(app), site->where.function_id));
	pen_print(&pen, ink(INK_FAINT), "  %s", format_location(&site->where).text);
}

static void draw_plot(const struct app *app, const struct plot *plot, struct rect area)
{
	bool has_rss = app_report(app)->profile.rss.count > 0, is_diff = app_report(app)->is_diff;
	struct pen legend = pen_at(rect_take_top(&area, 1), 0);

	pen_print(&legend, ink(INK_FAINT), " Live bytes by site%s", is_diff ? ", in this trace" : "");
	if (has_rss)
		pen_print(&legend, ink(INK_PLAIN), "   %s RSS", glyph(GLYPH_RSS));
	if (is_diff)
		pen_print(&legend, ink(INK_WARNING), "   %s baseline", glyph(GLYPH_BASELINE));
	plot_draw(plot, area);
}

static void draw(struct app *app, struct view *view, struct rect area)
{
	const struct summary *summary = view->state;
	const struct chart *chart = &app->snapshot->charts[CHART_CONSUMED];
	const struct list_row *row = list_selection(&view->list);
	struct plot plot = plot_of(app_report(app), chart, CHART_CONSUMED);
	int list_height = MIN((int)view->list.rows.count + 1, MAX(area.height / 2 - 2, MIN_LIST_ROWS));

	draw_totals(app, rect_take_top(&area, 2));

	const struct finding *finding = main_finding(app, summary);
	int news_rows = (finding != NULL) + (summary->fastest_growing != NULL);
	int plot_rows = MIN(area.height - MAX(list_height, 2) - news_rows, MAX_PLOT_ROWS);

	plot.selected_band = row ? band_of(chart, row->site) : NULL;
	if (plot_rows >= MIN_PLOT_ROWS)
		draw_plot(app, &plot, rect_take_top(&area, plot_rows));
	if (summary->fastest_growing)
		draw_growth(app, summary->fastest_growing, pen_at(rect_take_top(&area, 1), 0));
	if (finding && area.height > 2)
		draw_finding(app_report(app), finding, pen_at(rect_take_top(&area, 1), 0));
	list_draw(&view->list, area, app->search, true);
}

static bool act(struct app *app, struct view *view, enum action action)
{
	const struct list_row *row = list_selection(&view->list);
	int sorted_field = view->list.columns[view->list.sort_column].field;

	if (action == ACTION_ENTER && row && sorted_field == FIELD_GROWTH && row->values[FIELD_GROWTH] > 0)
		app_set_metric(app, METRIC_LEAKED);
	return false;
}

const struct view_ops summary_ops = { .state_size = sizeof(struct summary), .fill = fill, .draw = draw, .act = act };
