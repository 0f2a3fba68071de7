/* Sizes: allocations by the size that they asked for, in powers of two. */
#include <inttypes.h>

#include "gui-tui/tui/rows.h"

static uint64_t smallest_in(unsigned bucket)
{
	return bucket == 0 ? 0 : UINT64_C(1) << (bucket - 1);
}

static uint64_t largest_in(unsigned bucket)
{
	return (UINT64_C(1) << bucket) - 1;
}

static struct row bucket_row(const struct report *report, struct table *table, unsigned bucket)
{
	const struct ledger *before = &report->baseline.ledgers[report->options.ledger];
	struct row row = { .key = bucket + 1, .id = bucket, .values[FIELD_ORDER] = bucket };

	__builtin_sub_overflow(report->ledger->allocations_by_size[bucket], before->allocations_by_size[bucket],
	                       &row.values[METRIC_ALLOCATIONS]);
	__builtin_sub_overflow(report->ledger->bytes_by_size[bucket], before->bytes_by_size[bucket],
	                       &row.values[FIELD_AMOUNT]);
	row.name = bucket <= 1 ? table_text(table, "%uB", bucket)
	                       : table_text(table, "%s to %s", format_bytes((int64_t)smallest_in(bucket)).text,
	                                    format_bytes((int64_t)largest_in(bucket)).text);
	return row;
}

static void fill(struct app *app, struct view *view)
{
	const struct report *report = app_report(app);
	struct table *table = view->focus = &view->table;
	bool by_bytes = table->sort_is_chosen && table->chosen_field == FIELD_AMOUNT;
	struct column share = { by_bytes ? "Share of bytes" : "Share of allocations", COLUMN_SHARE,
		                by_bytes ? FIELD_AMOUNT : METRIC_ALLOCATIONS, .is_change = report->is_diff };

	table_clear(table, nothing_to_show(app));
	for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		struct row row = bucket_row(report, table, bucket);

		if (row.values[METRIC_ALLOCATIONS] != 0 || row.values[FIELD_AMOUNT] != 0)
			vec_push(&table->rows, row);
		__builtin_add_overflow(share.whole, llabs(MAX(row.values[share.field], -INT64_MAX)), &share.whole);
	}
	table_add_column(table, (struct column){ "Size", COLUMN_LABEL, .field = FIELD_ORDER });
	table_add_column(table, metric_column(app, METRIC_ALLOCATIONS));
	table_add_column(table, (struct column){ "Bytes", COLUMN_BYTES, FIELD_AMOUNT, .is_change = report->is_diff });
	table_add_column(table, share);
	table_sort_by(table, FIELD_ORDER, FIELD_ORDER);
	table_sort(table, &table->rows);
	table_finish(table);
}

static bool act(struct app *app, struct view *view, enum action action)
{
	const struct row *row = table_selection(&view->table);
	struct filter filter = app->options.request.filter;

	if (action != ACTION_ENTER || !row)
		return false;
	filter.min_size = MAX(filter.min_size, smallest_in(row->id));
	filter.max_size = filter.has_max_size ? MIN(filter.max_size, largest_in(row->id)) : largest_in(row->id);
	filter.has_max_size = true;
	app_go_to(app, VIEW_BOTTOM_UP);
	app_set_filter(app, &filter);
	app_set_metric(app, METRIC_ALLOCATIONS);
	app->views[VIEW_BOTTOM_UP].table.pinned_key = 0;
	return true;
}

const struct view_ops sizes_ops = { .fill = fill, .draw = draw_table_view, .act = act };
