/* The sections that rank sites: by each cost, by growth, and by what they map. */
#include "analyzer/model/breakdown.h"
#include "analyzer/model/paths.h"
#include "analyzer/sections/cost_table.h"
#include "analyzer/sections/sections.h"

static const char *plural(int64_t count)
{
	return count == 1 || count == -1 ? "" : "s";
}

static struct short_text format_cost(const struct report *report, enum metric metric, int64_t value)
{
	struct cell cell = cost_cell(report, metric, value);

	return format_cell(&cell);
}

/* What the row's figure leaves unsaid. */
static const char *describe_other_costs(struct section *section, const struct costs *costs)
{
	const struct report *report = section->report;
	enum metric metric = section->type->metric;
	struct short_text calls = format_cost(report, METRIC_ALLOCATIONS, costs->allocations);
	struct cell temporary = { CELL_SHARE, .value = costs->temporary, .base = costs->allocations };

	if (metric == METRIC_ALLOCATIONS)
		return section_format(section, "%s allocated, %s held at the peak",
		                      format_cost(report, METRIC_PEAK, costs->allocated_bytes).text,
		                      format_cost(report, METRIC_PEAK, costs->peak_bytes).text);
	if (report->is_diff && costs->allocations == 0 && costs->leaked_allocations == 0)
		return "in as many calls as before";
	if (metric == METRIC_LEAKED)
		return section_format(section, "%s block%s never freed, of %s allocated",
		                      format_cost(report, METRIC_ALLOCATIONS, costs->leaked_allocations).text,
		                      plural(costs->leaked_allocations), calls.text);
	if (metric == METRIC_TEMPORARY && !report->is_diff)
		return section_format(section, "%s of its %s call%s", format_cell(&temporary).text, calls.text,
		                      plural(costs->allocations));
	return section_format(section, "%s call%s", calls.text, plural(costs->allocations));
}

/* Gives the row its share of the total, and its detail line. */
static void describe_row(struct section *section, const struct table *table, struct row *row, const struct costs *costs)
{
	const struct report *report = section->report;
	enum metric metric = section->type->metric;
	const struct cell *figure = &row->cells[table->figure_column];
	struct cell *share = &row->cells[table->figure_column + 1];
	const char *error =
		report->sampled ? section_format(section, "+/-%s; ", format_metric(metric, figure->error).text) : "";
	const char *others = describe_other_costs(section, costs);

	if (report->is_diff) {
		row->detail = section_format(section, "%s%s -> %s; %s", error, format_cell(&row->cells[1]).text,
		                             format_cell(&row->cells[2]).text, others);
		return;
	}
	*share = (struct cell){ CELL_SHARE, .value = figure->value, .base = report->totals.metric[metric] };
	row->detail = section_format(section, "%s%s of the total; %s", error, format_cell(share).text, others);
}

/* A cell of CELL_CALLERS or CELL_STACK. */
static struct cell frames_cell(struct section *section, enum cell_type type, uint32_t stack, size_t limit)
{
	struct frame_walk walk = (type == CELL_CALLERS ? walk_callers : report_walk)(section->report, stack);
	VEC(struct display_frame) frames = { 0 };
	struct display_frame frame;

	while (frames.count < limit && frame_walk_next(&walk, &frame))
		vec_push(&frames, frame);
	return (struct cell){ type, .frames = section_own(section, frames.items), .length = frames.count };
}

static void add_paths(struct section *section, struct table *table, struct row *row, const struct site *site)
{
	const struct report *report = section->report;
	const struct section_options *options = section->options;
	enum metric metric = section->type->metric;
	size_t depth = options->path_depth ? options->path_depth : SIZE_MAX;
	struct call_paths paths = site_call_paths(report, site, metric, options->path_limit, depth);
	bool is_only_path = paths.heaviest.count == 1 && paths.other_count == 0;

	vec_for(path, &paths.heaviest) {
		struct cell callers = frames_cell(section, CELL_CALLERS, path->stack, depth);

		if (callers.length == 0 && is_only_path)
			break;
		if (callers.length == 0)
			callers = TEXT_CELL("with no caller of the program's");
		add_row(table, row, path->stack, callers)->cells[table->figure_column] =
			cost_cell(report, metric, path->costs.metric[metric]);
	}
	if (paths.other_count > 0) {
		struct row *rest =
			add_row(table, row, UINT64_MAX,
		                TEXT_CELL(section_format(section, "from %zu other place%s", paths.other_count,
		                                         plural((int64_t)paths.other_count))));

		rest->cells[table->figure_column] = cost_cell(report, metric, paths.other_cost);
		rest->cells[0].tone = rest->cells[table->figure_column].tone = TONE_FAINT;
	}
	vec_free(&paths.heaviest);
}

static void add_site(struct section *section, struct table *table, const struct site *site)
{
	struct row *row = add_cost_row(section, table, site_row_id(site), SITE_CELL(site), section->type->metric,
	                               &site->costs, &site->before, &site->variances);

	describe_row(section, table, row, &site->costs);
	if (site->change != SITE_KEPT)
		row->tag = site_change_names[site->change];
	if (site->runtime_use)
		row->detail = section_format(section, "[%s] %s", site->runtime_use, row->detail);
	else if (!section->options->sites_only && section->options->path_limit > 0)
		add_paths(section, table, row, site);
}

static void add_whole_stack(struct section *section, struct table *table, uint32_t index)
{
	const struct report *report = section->report;
	const struct stack_costs *stack = &report->rows[index];
	struct row *row =
		add_cost_row(section, table, stack->stack, frames_cell(section, CELL_STACK, stack->stack, SIZE_MAX),
	                     section->type->metric, &stack->costs, report->is_diff ? &report->rows_before[index] : NULL,
	                     report->sampled ? &report->row_variances[index] : NULL);

	describe_row(section, table, row, &stack->costs);
}

void build_ranked(struct section *section)
{
	const struct report *report = section->report;
	const struct section_options *options = section->options;
	enum metric metric = section->type->metric;
	bool by_site = options->merge_backtraces || options->sites_only;
	AUTO_FREE ranking best = by_site ? report_top_sites(report, metric, options->site_limit)
	                                 : report_top_rows(report, NULL, metric, options->site_limit);
	struct table *table = add_cost_table(section, LAYOUT_ENTRIES, section->type->key, "Site", section->type->title);

	if (!report->is_diff)
		add_column(table, "Share", NULL)->is_optional = true;
	table->stack_order = metric;
	table->is_spaced = options->path_limit > 0;
	if (options->site_limit > 0)
		table->if_empty = report_why_unknown(report, metric) ?: report->is_diff ? "no difference" : "none";
	vec_for(index, &best) {
		if (by_site)
			add_site(section, table, report->sites.items[*index]);
		else
			add_whole_stack(section, table, *index);
	}
}

void build_site_counts(struct section *section)
{
	data_begin(section, DATUM_LINE, "site_counts");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		size_t count = 0;

		vec_for(site, &section->report->sites)
			count += (*site)->costs.metric[metric] != 0;
		data_uint(section, metrics[metric].name, count);
	}
	data_end(section);
}

void build_growing(struct section *section)
{
	const struct report *report = section->report;
	AUTO_FREE ranking best = report_growing_sites(report, section->options->site_limit);

	if (best.count == 0) {
		data_begin(section, DATUM_ARRAY, section->type->key);
		data_end(section);
		return;
	}

	struct table *table = add_table(section, LAYOUT_ENTRIES, section->type->key);
	size_t length;
	const int64_t *live = section_own(section, report_live_bytes(report, &best, &length));

	if (report->is_diff)
		section->heading = "GROWING MEMORY (IN THE NEWER RUN)";
	table->stack_order = METRIC_PEAK;
	add_column(table, "Site", "site");
	add_column(table, "Per second", NULL);
	add_column(table, "Live bytes", NULL)->is_optional = true;
	vec_for(id, &best) {
		const struct site *site = report->sites.items[*id];
		struct cell rate = { CELL_RATE, TONE_FIGURE, .value = site->growth_bytes_per_s,
			             .is_estimate = report->sampled };
		struct cell series = { CELL_SERIES, TONE_BAD, .series = live, .length = length };
		int64_t highest = 0;

		for (size_t point = 0; point < length; point++)
			highest = MAX(highest, live[point]);
		add_row(table, NULL, site_row_id(site), SITE_CELL(site), rate, series)->detail =
			section_format(section, "up to %s, and %s at the end", format_bytes(highest).text,
		                       format_bytes(live[length - 1]).text);
		live += length;
	}
}

void build_mappings(struct section *section)
{
	const struct costs *totals = &section->report->profile.ledgers[LEDGER_MAPPED].totals;
	AUTO_FREE mapping_list sites = report_mappings(section->report, section->options->site_limit);

	if (sites.count == 0)
		return;
	add_prose(section,
	          "Apart from the heap, the program's own mmap and brk calls held %s at their peak and %s at the end, "
	          "touched or not. --ledger mapped has the full report.",
	          format_bytes(totals->peak_bytes).text, format_bytes(totals->leaked_bytes).text);

	struct table *table = add_list(section, LAYOUT_ENTRIES, "Site", "Peak");

	/* A keyed table would give each site with its costs in the heap. */
	data_begin(section, DATUM_ARRAY, "mappings");
	vec_for(entry, &sites) {
		add_row(table, NULL, site_row_id(entry->site), SITE_CELL(entry->site),
		        { CELL_BYTES, TONE_FIGURE, .value = entry->costs.peak_bytes });
		data_begin(section, DATUM_LINE, NULL);
		add_datum(section, DATUM_FRAME, .site = entry->site);
		data_int(section, "peak_bytes", entry->costs.peak_bytes);
		data_end(section);
	}
	data_end(section);
}
