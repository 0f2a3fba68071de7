/* Consumed, Allocations and Temporary: a stacked chart with a cursor, above the list of its bands. */
#include "gui-tui/tui/outline.h"
#include "gui-tui/tui/plot.h"
#include "gui-tui/tui/rows.h"

enum { PAGE_COLUMNS = 10 };

static struct plot plot_for(const struct app *app, const struct view *view)
{
	struct plot plot = plot_of(app_report(app), &app->snapshot->charts[view->type->variant], view->type->variant);

	plot.has_cursor = app->cursor_ms != AT_THE_END;
	plot.cursor_ms = MIN(MAX(app->cursor_ms, plot.from_ms), plot.to_ms);
	plot.has_mark = app->has_mark;
	plot.mark_ms = MIN(MAX(app->mark_ms, plot.from_ms), plot.to_ms);
	return plot;
}

static struct list_row band_row(const struct app *app, const struct plot *plot, const struct chart_band *band)
{
	struct list_row row = band->site ? row_of_site(app, band->site)
	                                 : (struct list_row){ .key = key_of_text("others"), .name = "(other sites)" };

	row.id = band - plot->chart->bands.items;
	row.band = plot_band_index(plot->chart, band) + 1;
	row.values[FIELD_AMOUNT] = band->values[chart_point_at(plot->chart, plot->cursor_ms)];
	row.values[FIELD_ORDER] = band->highest;
	return row;
}

static void fill(struct app *app, struct view *view)
{
	struct list *list = view->focus = &view->list;
	struct plot plot = plot_for(app, view);
	bool is_heap = view->type->variant == CHART_CONSUMED, grows = false;
	enum cell_type kind = is_heap ? CELL_BYTES : CELL_COUNT;
	bool is_unknown = !report_knows(app_report(app), plot.metric);

	list_clear(list, is_unknown ? "A sampled trace does not know which allocations are temporary."
	                            : "There is nothing to chart.");
	vec_for(band, &plot.chart->bands) {
		vec_push(&list->rows, band_row(app, &plot, band));
		grows |= is_heap && band->site && band->site->growth_bytes_per_s > 0;
	}
	if (grows)
		add_growth_column(list);
	list_add_column(list, (struct list_column){ is_heap ? "Highest" : "Total", kind, .field = FIELD_ORDER });
	list_add_column(list,
	                (struct list_column){ plot.has_cursor ? "At cursor" : "At end", kind, .field = FIELD_AMOUNT });
	add_code_columns(list, "Site");
	list_sort_by(list, grows ? FIELD_GROWTH : FIELD_ORDER, FIELD_ORDER);
	list_sort(list, &list->rows);
	list_finish(list);
	/* "Others" leads nowhere, so it is not where the selection starts. */
	if (!list->pinned_key && list->rows.count > 1 && !list->rows.items[0].site)
		list->selected = 1;
}

static void draw_reading(const struct app *app, const struct view *view, const struct plot *plot, struct pen pen)
{
	static const char *const subjects[] = { "live", "allocations so far", "temporary so far" };
	const struct chart_point *point = &plot->chart->points.items[chart_point_at(plot->chart, plot->cursor_ms)];

	if (plot->has_mark) {
		pen_print(&pen, ink(INK_ACCENT), " From %s to %s",
		          format_duration(MIN(plot->mark_ms, plot->cursor_ms)).text,
		          format_duration(MAX(plot->mark_ms, plot->cursor_ms)).text);
		pen_text(&pen, ink(INK_FAINT), "   move, then Space selects this range; Esc cancels");
		return;
	}
	pen_print(&pen, ink(INK_FAINT), " At %s: ", format_duration(plot->cursor_ms).text);
	pen_text(&pen, ink(INK_STRONG), format_metric(plot->metric, point->total).text);
	pen_print(&pen, ink(INK_FAINT), " %s%s", subjects[view->type->variant],
	          app_report(app)->is_diff ? " in this trace" : "");
	if (point->rss > 0)
		pen_print(&pen, ink(INK_PLAIN), "   %s RSS %s", glyph(GLYPH_RSS), format_bytes(point->rss).text);
	if (app_report(app)->is_diff)
		pen_print(&pen, ink(INK_WARNING), "   %s baseline %s", glyph(GLYPH_BASELINE),
		          format_metric(plot->metric, point->baseline).text);
}

static void draw(struct app *app, struct view *view, struct rect area)
{
	struct plot plot = plot_for(app, view);
	const struct list_row *row = list_selection(&view->list);

	if (!row) {
		list_draw(&view->list, area, app->search, true);
		return;
	}
	plot.selected_band = &plot.chart->bands.items[row->id];
	draw_reading(app, view, &plot, pen_at(rect_take_top(&area, 1), 0));
	list_draw(&view->list, rect_take_bottom(&area, MIN((int)view->list.rows.count, area.height / 3) + 1),
	          app->search, true);
	app->plot_columns = plot_draw(&plot, area);
}

static void move_cursor(struct app *app, const struct plot *plot, int columns)
{
	uint64_t step = MAX((plot->to_ms - plot->from_ms) / MAX(app->plot_columns, 1), 1) * abs(columns);

	if (columns < 0)
		app->cursor_ms = plot->cursor_ms - MIN(step, plot->cursor_ms - plot->from_ms);
	else
		app->cursor_ms = plot->to_ms - plot->cursor_ms > step ? plot->cursor_ms + step : AT_THE_END;
}

/* An end that touches the edge of the chart stays as it was, so that a range up to "now" follows a live trace. */
static void select_range(struct app *app, const struct plot *plot)
{
	struct filter filter = app->options.request.filter;
	uint64_t from = MIN(plot->mark_ms, plot->cursor_ms), to = MAX(plot->mark_ms, plot->cursor_ms);

	if (to - from < app_report(app)->profile.catalog.tick_ms) {
		app_say(app, "That range is shorter than the trace's clock can tell. Move further, or press Esc.");
		return;
	}
	if (from > plot->from_ms)
		filter.from = (struct time_bound){ .set = true, .ms = from };
	if (to < plot->to_ms)
		filter.to = (struct time_bound){ .set = true, .ms = to };
	app->has_mark = false;
	app->cursor_ms = AT_THE_END;
	app_go_to(app, app->current);
	app_set_filter(app, &filter);
}

static void choose_cost_of_band(struct app *app, const struct view *view)
{
	const struct list_row *row = list_selection(&view->list);

	if (row && row->site && view->type->variant == CHART_CONSUMED && row->site->growth_bytes_per_s > 0)
		app_set_metric(app, METRIC_LEAKED);
	else if (row && row->site)
		app_set_metric(app, chart_metric(view->type->variant));
}

static bool act_on_time(struct app *app, struct view *view, enum action action)
{
	struct plot plot = plot_for(app, view);

	if (action == ACTION_LEFT || action == ACTION_RIGHT) {
		move_cursor(app, &plot, action == ACTION_LEFT ? -1 : 1);
	} else if (action == ACTION_PAGE_UP || action == ACTION_PAGE_DOWN) {
		move_cursor(app, &plot, action == ACTION_PAGE_UP ? -PAGE_COLUMNS : PAGE_COLUMNS);
	} else if (action == ACTION_FIRST || action == ACTION_LAST) {
		app->cursor_ms = action == ACTION_FIRST ? plot.from_ms : AT_THE_END;
	} else if (app->has_mark && (action == ACTION_MARK || action == ACTION_ENTER)) {
		select_range(app, &plot);
	} else if (action == ACTION_MARK || (app->has_mark && action == ACTION_BACK)) {
		app->has_mark = !app->has_mark;
		app->mark_ms = app->cursor_ms;
	} else {
		return false;
	}
	return true;
}

static bool act(struct app *app, struct view *view, enum action action)
{
	if (act_on_time(app, view, action)) {
		for (enum view_id id = VIEW_CONSUMED; id <= VIEW_TEMPORARY; id++)
			app->views[id].filled = false;
		return true;
	}
	if (action == ACTION_ENTER || action == ACTION_CALLERS)
		choose_cost_of_band(app, view);
	return false;
}

const struct view_ops chart_ops = { .fill = fill, .draw = draw, .act = act };
