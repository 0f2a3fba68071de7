#include "gui-tui/tui/rows.h"

#include "gui-tui/tui/outline.h"

enum { SPARE_SELF = METRIC_COUNT + 1, SPARE_SHARE };

static struct list_column metric_column(const struct app *app, enum metric metric)
{
	struct cell cost = cost_cell(app_report(app), metric, 0);

	return (struct list_column){ metrics[metric].short_title, cost.type, metric, .is_change = cost.is_change,
		                     .is_unknown = cost.is_unknown };
}

bool is_worth_showing(const struct app *app, enum metric metric)
{
	const struct report *report = app_report(app);

	return metric != METRIC_LOST || metric == app->metric || report->totals.lost_allocations != 0 ||
	       report->totals_before.lost_allocations != 0;
}

void add_cost_columns(const struct app *app, struct list *list, bool with_self)
{
	for (int i = 0; i < METRIC_COUNT; i++) {
		struct list_column column = metric_column(app, metrics_in_column_order[i]);

		if (!is_worth_showing(app, metrics_in_column_order[i]))
			continue;
		column.spare = metrics_in_column_order[i] == app->metric ? 0 : i + 1;
		list_add_column(list, column);
	}
	if (with_self) {
		struct list_column self = metric_column(app, app->metric);

		self.title = "Self";
		self.field = FIELD_SELF;
		self.spare = SPARE_SELF;
		list_add_column(list, self);
	}
}

void add_growth_column(struct list *list)
{
	list_add_column(list, (struct list_column){ "Growth", CELL_RATE, FIELD_GROWTH, .is_change = true });
}

void add_code_columns(struct list *list, const char *name_title)
{
	list_add_column(list, (struct list_column){ name_title, CELL_NAME, .field = FIELD_NAME });
	list_add_column(list, (struct list_column){ "Location", CELL_SITE, .field = FIELD_LOCATION });
}

void add_share_column(const struct app *app, struct list *list)
{
	const struct report *report = app_report(app);

	if (!report->is_diff)
		list_add_column(list, (struct list_column){ "Share", CELL_SHARE, app->metric, .spare = SPARE_SHARE,
		                                            .whole = report->totals.metric[app->metric] });
}

static struct list_row row_at(const struct app *app, const struct display_frame *where, const int64_t *costs)
{
	struct list_row row = { .name = report_brief_name(app_report(app), where->function_id), .where = where };

	for (int metric = 0; metric < METRIC_COUNT; metric++)
		row.values[metric] = costs[metric];
	return row;
}

struct list_row row_of_site(const struct app *app, const struct site *site)
{
	struct list_row row = row_at(app, &site->where, site->costs.metric);

	row.key = key_of_site(site);
	row.site = site;
	row.id = site->id;
	row.values[FIELD_GROWTH] = site->growth_bytes_per_s;
	return row;
}

struct list_row row_of_calls(const struct app *app, const struct call_group *costs, const struct display_frame *where)
{
	struct list_row row = row_at(app, where, costs->total.net);

	row.values[FIELD_SELF] = costs->self[app->metric];
	return row;
}

const char *nothing_to_show(const struct app *app)
{
	return app_report(app)->is_diff ? "No difference from the baseline." : "Nothing was allocated.";
}
