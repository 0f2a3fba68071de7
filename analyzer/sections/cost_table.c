#include "analyzer/sections/cost_table.h"

struct table *add_cost_table(struct section *section, enum table_layout layout, const char *key, const char *subject,
                             const char *figure)
{
	struct table *table = add_table(section, layout, key);

	add_column(table, subject, "site");
	if (section->report->is_diff) {
		add_column(table, "Before", NULL);
		add_column(table, "After", NULL);
	}
	add_column(table, section->report->is_diff ? "Change" : figure, NULL);
	table->figure_column = table->columns.count - 1;
	return table;
}

struct row *add_cost_row(struct section *section, struct table *table, uint64_t id, struct cell subject,
                         enum metric metric, const struct costs *costs, const struct costs *before,
                         const struct variances *variances)
{
	const struct report *report = section->report;
	struct row *row = add_row(table, NULL, id, subject);
	struct cell *figure = &row->cells[table->figure_column];

	*figure = cost_cell(report, metric, costs->metric[metric]);
	figure->tone = TONE_FIGURE;
	if (report->sampled)
		figure->error = report_error(variances->metric[metric]);
	if (report->is_diff) {
		struct costs after = *before;

		costs_add(&after, costs, 1);
		row->cells[1] = metric_cell(metric, before->metric[metric]);
		row->cells[2] = metric_cell(metric, after.metric[metric]);
		figure->base = before->metric[metric];
		figure->tone = figure->value > 0 ? TONE_BAD : figure->value < 0 ? TONE_GOOD : TONE_FIGURE;
	}
	return row;
}
