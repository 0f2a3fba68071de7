/* Summary: totals, the heap over time, the first findings, and every site. */
#include <stdio.h>
#include <string.h>

#include "analyzer/model/holders.h"
#include "gui-tui/tui/plot.h"
#include "gui-tui/tui/rows.h"

enum { MIN_LIST_ROWS = 6, MIN_PLOT_ROWS = 5, MAX_PLOT_ROWS = 16, MIN_TILE_WIDTH = 13, MAX_TILE_WIDTH = 22 };
enum { MAX_FINDING_ROWS = 8 };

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
	struct list *list = view->focus = &view->list;
	AUTO_FREE ranking growing = report_growing_sites(report, 1);
	const struct site *fastest_growing =
		growing.count && !report->is_diff ? report->sites.items[growing.items[0]] : NULL;
	list_clear(list, nothing_to_show(app));
	if (fastest_growing)
		add_growth_column(list);
	add_cost_columns(app, list, false);
	add_code_columns(list, "Site");
	add_share_column(app, list);

	/* Growth too slight for the chart is named, but does not push the large sites down the list. */
	bool growth_leads = fastest_growing && band_of(&app->snapshot->charts[CHART_CONSUMED], fastest_growing);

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
	int width = MIN(MAX(area.width / (METRIC_COUNT + 1 + is_worth_showing(app, METRIC_LOST)), MIN_TILE_WIDTH),
	                MAX_TILE_WIDTH);
	struct cell rss = { CELL_BYTES, .is_change = report->is_diff, .is_unknown = !report->profile.peak_rss_bytes,
		            .value = report->peak_rss_bytes };

	for (int i = 0; i < METRIC_COUNT; i++) {
		enum metric metric = metrics_in_column_order[i];

		if (is_worth_showing(app, metric))
			draw_figure(&area, width, tile_title(app, metric),
			            cost_cell(report, metric, report->totals.metric[metric]));
	}
	draw_figure(&area, width, "Peak RSS", rss);
	draw_tile(&area, width, "Duration", ink(INK_PLAIN), format_duration(report->profile.duration_ms).text);
}

/* That a live trace has not ended is no news, and most notes can wait. */
static bool is_news(const struct app *app, const struct finding *finding)
{
	if (finding->level == FINDING_INCOMPLETE)
		return !app_is_live(app);
	return finding->code != FOUND_WRAPPER &&
	       (finding->level != FINDING_NOTE || finding == app_report(app)->findings.items);
}

/* The first findings, each on one line if the room is too short for all of it. Returns the rows that they take, at most
 * `room`. */
static int draw_findings(const struct app *app, struct rect area, int room)
{
	const struct report *report = app_report(app);
	char more[40];
	int row = 0;

	snprintf(more, sizeof(more), " i: %zu note%s ", report->findings.count, report->findings.count > 1 ? "s" : "");
	rect_take_left(&area, 1);
	vec_for(finding, &report->findings) {
		struct ink colour = ink(finding->level <= FINDING_WARNING ? INK_WARNING
		                        : finding_is_problem(finding)     ? INK_STRONG
		                                                          : INK_FAINT);
		struct rect words = { area.x, area.y, area.width - (int)strlen(more), area.height };
		int rows = paint_paragraph((struct rect){ .width = words.width }, 0, colour, finding->text);
		struct pen pen = pen_at(area, row);

		if (!is_news(app, finding))
			continue;
		if (row == room)
			break;
		pen_text_right(&pen, ink(INK_ACCENT), row == 0 ? more : "");
		rows = row + rows <= room ? rows : 1;
		if (rows > 1)
			paint_paragraph(words, row, colour, finding->text);
		else
			pen_text(&pen, colour, finding->text);
		row += rows;
	}
	return row;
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
	const struct chart *chart = &app->snapshot->charts[CHART_CONSUMED];
	const struct list_row *row = list_selection(&view->list);
	const struct holder *holder = row ? report_holder(app_report(app), row->site) : NULL;
	struct plot plot = plot_of(app_report(app), chart, CHART_CONSUMED);
	int list_height = MIN((int)view->list.rows.count + 1, MAX(area.height / 2 - 2, MIN_LIST_ROWS));

	draw_totals(app, rect_take_top(&area, 2));

	rect_take_top(&area, draw_findings(app, area, MIN(MAX(area.height / 6, area.height > 2), MAX_FINDING_ROWS)));

	int plot_rows = MIN(area.height - MAX(list_height, 2), MAX_PLOT_ROWS);

	plot.selected_band = row ? band_of(chart, row->site) : NULL;
	if (plot_rows >= MIN_PLOT_ROWS)
		draw_plot(app, &plot, rect_take_top(&area, plot_rows));
	if (holder && area.height > MIN_LIST_ROWS) {
		struct pen pen = pen_at(rect_take_bottom(&area, 1), 0);

		pen_print(&pen, ink(INK_FAINT), " %s: %s", row->name,
		          holder_words(app_report(app), holder, LIMIT_HOLDER_PATH));
	}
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

const struct view_ops summary_ops = { .fill = fill, .draw = draw, .act = act };
