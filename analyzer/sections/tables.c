/* The sections that are one plain table: processes, threads, sizes, lifetimes and suppressions. */
#include "analyzer/model/breakdown.h"
#include "analyzer/sections/sections.h"

enum { MIN_OWNER_ROWS = 20, HEAPTRACK_COLUMN_WIDTH = 16 };

static void add_owner_table(struct section *section, const owner_list *owners, size_t allocating, bool threads)
{
	size_t limit = MAX(section->options->site_limit, (size_t)MIN_OWNER_ROWS);
	AUTO_FREE ranking shown = top_owners(
		owners, threads || !section->options->entry_limit ? limit : 2 * section->options->entry_limit);
	struct table *table = add_table(section, LAYOUT_GRID, NULL);
	enum metric shown_metrics = section->report->totals.lost_allocations != 0 ? METRIC_COUNT : METRIC_LOST;

	add_column(table, threads ? "tid" : "pid", NULL);
	for (enum metric metric = 0; metric < shown_metrics; metric++)
		add_column(table,
		           metric != METRIC_PEAK ? metrics[metric].name
		           : threads             ? "at peak"
		                                 : "own peak",
		           NULL);
	add_column(table, threads ? "pid" : "ended", NULL);
	add_column(table, threads ? "name" : "command", NULL)->may_be_cut = true;
	table->figure_column = 1 + METRIC_PEAK;
	vec_for(index, &shown) {
		const struct owner *owner = &owners->items[*index];
		const struct process *process = owner->process;
		struct row *row =
			add_row(table, NULL, *index, FIGURE_CELL(CELL_NUMBER, threads ? owner->tid : process->pid));
		struct cell *cell = &row->cells[1];

		for (enum metric metric = 0; metric < shown_metrics; metric++, cell++) {
			*cell = cost_cell(section->report, metric, owner->costs.metric[metric]);
			cell->is_unknown = !report_knows_in(section->report, metric, process);
		}
		*cell++ = threads ? FIGURE_CELL(CELL_NUMBER, process->pid)
		                  : TEXT_CELL(section_format(section, "%s", process_ending_text(process).text));
		*cell = NAME_CELL(owner->title);

		const char *id = section_format(section, "%u", threads ? owner->tid : process->pid);

		set_row_filter(section, row,
		               threads ? (struct filter){ .thread = id } : (struct filter){ .process = id });
	}
	if (allocating > shown.count)
		table->footer = section_format(section, "and %zu more, which -n %zu shows", allocating - shown.count,
		                               allocating);
}

/* Readers get the largest, and JSON all of them in the order in which they began. */
static void add_owners(struct section *section, bool threads)
{
	owner_list owners = report_owners(section->report, threads);
	size_t allocating = 0;

	section_own(section, owners.items);
	data_begin(section, DATUM_ARRAY, section->type->key);
	vec_for(owner, &owners) {
		allocating += owner->allocated;
		data_begin(section, DATUM_LINE, NULL);
		data_uint(section, "pid", owner->process->pid);
		data_uint(section, threads ? "tid" : "parent_pid", threads ? owner->tid : owner->process->parent_pid);
		data_text(section, threads ? "name" : "command", owner->name);
		if (!threads)
			data_text(section, "title", owner->title);
		if (!threads)
			data_text(section, "ended",
			          section_format(section, "%s", process_ending_text(owner->process).text));
		add_datum(section, DATUM_COSTS, .costs = &owner->costs, .process = owner->process);
		data_end(section);
	}
	data_end(section);
	if (threads || allocating > 1)
		add_owner_table(section, &owners, allocating, threads);
}

void build_processes(struct section *section)
{
	add_owners(section, false);
}

void build_threads(struct section *section)
{
	add_owners(section, true);
}

void build_sizes(struct section *section)
{
	const struct report *report = section->report;
	AUTO_FREE bucket_list buckets = report_sizes(report);
	struct table *table = add_table(section, LAYOUT_GRID, "sizes");

	add_column(table, "from bytes", "min_bytes");
	add_column(table, "to bytes", "max_bytes");
	add_column(table, "allocations", "allocations");
	add_column(table, "allocated", "allocated_bytes");
	table->figure_column = 2;
	table->has_bars = true;
	vec_for(bucket, &buckets) {
		struct row *row = add_row(table, NULL, bucket->from, FIGURE_CELL(CELL_COUNT, bucket->from),
		                          FIGURE_CELL(CELL_COUNT, bucket->to),
		                          cost_cell(report, METRIC_ALLOCATIONS, bucket->count),
		                          cost_cell(report, METRIC_PEAK, bucket->bytes));

		set_row_filter(
			section, row,
			(struct filter){ .min_size = bucket->from, .max_size = bucket->to, .has_max_size = true });
	}
}

void build_lifetimes(struct section *section)
{
	const struct report *report = section->report;
	AUTO_FREE bucket_list buckets = report_lifetimes(report);
	struct table *table = add_table(section, LAYOUT_GRID, "lifetimes");

	add_column(table, "from", "min_ms");
	add_column(table, NULL, "max_ms");
	add_column(table, "under", NULL);
	add_column(table, "blocks", "allocations");
	table->figure_column = 3;
	table->has_bars = true;
	vec_for(bucket, &buckets)
		add_row(table, NULL, bucket->from, FIGURE_CELL(CELL_DURATION, bucket->from),
		        FIGURE_CELL(CELL_DURATION, bucket->to), FIGURE_CELL(CELL_DURATION, bucket->to + 1),
		        cost_cell(report, METRIC_ALLOCATIONS, bucket->count));
	if (report->profile.from_heaptrack || report->baseline.from_heaptrack)
		table->if_empty = "Unknown: heaptrack does not record them.";
}

void build_site_lifetimes(struct section *section)
{
	const struct report *report = section->report;
	AUTO_FREE site_lifetime_list sites = report_site_lifetimes(report, section->options->site_limit);

	if (sites.count == 0)
		return;

	struct table *table = add_table(section, LAYOUT_GRID, "site_lifetimes");

	add_column(table, "freed", "freed_allocations");
	add_column(table, section_format(section, "under %s", format_duration(report->profile.catalog.tick_ms).text),
	           "first_tick_percent");
	add_column(table, "half under", "median_under_ms");
	add_column(table, "all under", "longest_under_ms");
	add_column(table, "site", "site");
	table->figure_column = 0;
	vec_for(site, &sites)
		add_row(table, NULL, site_row_id(site->site), cost_cell(report, METRIC_ALLOCATIONS, site->freed),
		        { CELL_SHARE, .value = site->within_tick, .base = site->freed },
		        FIGURE_CELL(CELL_DURATION, site->median_ms), FIGURE_CELL(CELL_DURATION, site->longest_ms),
		        SITE_CELL(site->site));
}

/* JSON and heaptrack_print's table have the columns in different orders. */
void build_suppressions(struct section *section)
{
	struct table *table = add_table(section, LAYOUT_GRID, "suppressions");

	add_column(table, NULL, "pattern");
	add_column(table, NULL, "origin");
	add_column(table, "matches", "matches")->width = HEAPTRACK_COLUMN_WIDTH;
	add_column(table, "leaked", "leaked_bytes")->width = HEAPTRACK_COLUMN_WIDTH;
	add_column(table, NULL, "leaked_allocations");
	add_column(table, "pattern", NULL);
	table->figure_column = 3;
	vec_for(use, &section->report->suppressions)
		add_row(table, NULL, text_row_id(use->pattern), NAME_CELL(use->pattern), NAME_CELL(use->origin),
		        FIGURE_CELL(CELL_NUMBER, use->stacks), FIGURE_CELL(CELL_BYTES, use->bytes),
		        FIGURE_CELL(CELL_COUNT, use->allocations),
		        NAME_CELL(section_format(section, "%s (%s)", use->pattern, use->origin)));
}
