#include "gui-tui/tui/rows.h"

#include "gui-tui/tui/outline.h"

enum { SPARE_SELF = METRIC_COUNT + 1, SPARE_SHARE };

struct column metric_column(const struct app *app, enum metric metric)
{
	struct column column = { .title = metrics[metric].short_title,
		                 .field = metric,
		                 .is_change = app_report(app)->is_diff };

	column.kind = metrics[metric].unit == UNIT_BYTES ? COLUMN_BYTES : COLUMN_COUNT;
	if (!report_knows(app_report(app), metric))
		column.kind = COLUMN_UNKNOWN;
	return column;
}

void add_cost_columns(const struct app *app, struct table *table, bool with_self)
{
	for (int i = 0; i < METRIC_COUNT; i++) {
		struct column column = metric_column(app, metrics_in_column_order[i]);

		column.spare = metrics_in_column_order[i] == app->metric ? 0 : i + 1;
		table_add_column(table, column);
	}
	if (with_self) {
		struct column self = metric_column(app, app->metric);

		self.title = "Self";
		self.field = FIELD_SELF;
		self.spare = SPARE_SELF;
		table_add_column(table, self);
	}
}

void add_growth_column(struct table *table)
{
	table_add_column(table, (struct column){ "Growth", COLUMN_RATE, FIELD_GROWTH, .is_change = true });
}

void add_code_columns(struct table *table, const char *name_title)
{
	table_add_column(table, (struct column){ .title = name_title, .kind = COLUMN_NAME });
	table_add_column(table, (struct column){ .title = "Location", .kind = COLUMN_LOCATION });
}

void add_share_column(const struct app *app, struct table *table)
{
	const struct report *report = app_report(app);

	if (!report->is_diff)
		table_add_column(table, (struct column){ "Share", COLUMN_SHARE, app->metric, .spare = SPARE_SHARE,
		                                         .whole = report->totals.metric[app->metric] });
}

static struct row row_at(const struct app *app, const struct display_frame *where, const int64_t *costs)
{
	struct row row = { .name = report_brief_name(app_report(app), where->function_id), .where = where };

	for (int metric = 0; metric < METRIC_COUNT; metric++)
		row.values[metric] = costs[metric];
	return row;
}

struct row row_of_site(const struct app *app, const struct site *site)
{
	struct row row = row_at(app, &site->where, site->costs.metric);

	row.key = key_of_site(site);
	row.site = site;
	row.id = site->id;
	row.values[FIELD_GROWTH] = site->growth_bytes_per_s;
	return row;
}

struct row row_of_calls(const struct app *app, const struct call_group *costs, const struct display_frame *where)
{
	struct row row = row_at(app, where, costs->total.net);

	row.values[FIELD_SELF] = costs->self[app->metric];
	return row;
}

const char *nothing_to_show(const struct app *app)
{
	return app_report(app)->is_diff ? "No difference from the baseline." : "Nothing was allocated.";
}

void draw_table_view(struct app *app, struct view *view, struct rect area)
{
	table_draw(&view->table, area, app->search, true);
}
