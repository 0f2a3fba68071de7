/* The list from which a thread or process is selected. */
#include <string.h>

#include "gui-tui/tui/outline.h"
#include "gui-tui/tui/rows.h"

enum level { LEVEL_ALL, LEVEL_PROCESS, LEVEL_THREAD };

static struct row cost_row(enum level level, uint32_t id, const struct costs *costs, const char *name)
{
	struct row row = { .key = (uint64_t)(level + 1) << 32 | id, .id = id, .indent = level, .name = name };

	memcpy(row.values, costs->metric, sizeof(costs->metric));
	return row;
}

/* The threads of each process, in the table's order. */
static row_list *group_threads(const struct report *report, struct table *table)
{
	const struct catalog *catalog = &report->profile.catalog;
	row_list *groups = xcalloc(catalog->processes.count, sizeof(*groups));

	for (size_t id = 0; id < catalog->threads.count; id++) {
		const struct thread *thread = &catalog->threads.items[id];
		const char *name = table_text(table, "thread %u %s", thread->tid, catalog_text(catalog, thread->name));

		vec_push(&groups[thread->process],
		         cost_row(LEVEL_THREAD, id, &report->ledger->threads.items[id], name));
	}
	return groups;
}

static void add_processes(const struct report *report, struct table *table)
{
	const struct catalog *catalog = &report->profile.catalog;
	row_list processes = { 0 }, *threads = group_threads(report, table);

	for (size_t id = 0; id < catalog->processes.count; id++) {
		const struct process *process = &catalog->processes.items[id];
		const char *name =
			table_text(table, "process %u %s", process->pid, catalog_text(catalog, process->command));

		vec_push(&processes, cost_row(LEVEL_PROCESS, id, &report->ledger->processes.items[id], name));
	}
	table_sort(table, &processes);
	vec_for(process, &processes) {
		vec_push(&table->rows, *process);
		table_sort(table, &threads[process->id]);
		vec_for(thread, &threads[process->id])
			vec_push(&table->rows, *thread);
		vec_free(&threads[process->id]);
	}
	vec_free(&processes);
	free(threads);
}

static void fill(struct app *app, struct view *view)
{
	const struct report *report = app_report(app);
	struct table *table = view->focus = &view->table;

	table_clear(table, "A heaptrack file does not say which thread allocated.");
	add_cost_columns(app, table, false);
	/* These costs are the newer side's, even in a diff. */
	for (int i = 0; i < table->column_count; i++)
		table->columns[i].is_change = false;
	table_add_column(table, (struct column){ .title = "Allocated by", .kind = COLUMN_NAME });
	table_sort_by(table, app->metric, METRIC_ALLOCATIONS);
	if (!report->profile.from_heaptrack) {
		vec_push(&table->rows, cost_row(LEVEL_ALL, 0, &report->ledger->totals, "everything"));
		add_processes(report, table);
	}
	table_finish(table);
}

static const char *keep(struct app *app, char *text)
{
	const char *kept = names_text(&app->texts, names_intern(&app->texts, text));

	free(text);
	return kept;
}

/* A baseline has ids of its own, so a diff selects by name. */
static void select_row(struct app *app, const struct row *row, struct filter *filter)
{
	const struct catalog *catalog = &app_report(app)->profile.catalog;
	bool by_name = app_report(app)->is_diff;

	filter->process = filter->thread = NULL;
	if (row->indent == LEVEL_THREAD) {
		const struct thread *thread = &catalog->threads.items[row->id];

		filter->thread = keep(app, by_name ? xstrdup(catalog_text(catalog, thread->name))
		                                   : xasprintf("%u", thread->tid));
	} else if (row->indent == LEVEL_PROCESS) {
		const struct process *process = &catalog->processes.items[row->id];
		const char *command = catalog_text(catalog, process->command);
		char *program = xasprintf("%.*s", (int)strcspn(command, " "), command);

		filter->process = keep(app, by_name ? xstrdup(basename(program)) : xasprintf("%u", process->pid));
		free(program);
	}
}

static bool act(struct app *app, struct view *view, enum action action)
{
	const struct row *row = table_selection(&view->table);
	struct filter filter = app->options.request.filter;

	if (action != ACTION_ENTER || !row)
		return action == ACTION_ENTER;
	select_row(app, row, &filter);
	app_set_filter(app, &filter);
	/* The waypoint of this page stays, so that Esc undoes the selection. */
	app->current = vec_last(&app->history)->view;
	return true;
}

const struct view_ops threads_ops = { .fill = fill, .draw = draw_table_view, .act = act };
