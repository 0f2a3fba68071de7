/* The sections that rank sites: by each cost, by growth, and by what they map. */
#include <string.h>

#include "analyzer/model/breakdown.h"
#include "analyzer/model/holders.h"
#include "analyzer/model/paths.h"
#include "analyzer/sections/cost_table.h"
#include "analyzer/sections/sections.h"

enum { DETAIL_COLUMNS = 80, MIN_VIA_COLUMNS = 20 };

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
	if (metric == METRIC_LOST)
		return section_format(
			section, "%s block%s%s", format_cost(report, METRIC_ALLOCATIONS, costs->lost_allocations).text,
			plural(costs->lost_allocations),
			costs->lost_bytes > costs->leaked_bytes ? ", with those that only its own point to" : "");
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
	/* With one path, its figure says that there are others. */
	if (paths.other_count > 0 && !(options->is_brief && options->path_limit == 1)) {
		struct row *rest =
			add_row(table, row, UINT64_MAX,
		                TEXT_CELL(section_format(section, "from %zu other place%s", paths.other_count,
		                                         plural((int64_t)paths.other_count))));

		rest->cells[table->figure_column] = cost_cell(report, metric, paths.other_cost);
		rest->cells[0].tone = rest->cells[table->figure_column].tone = TONE_FAINT;
	}
	vec_free(&paths.heaviest);
}

static void add_holder(struct section *section, struct row *row, const struct site *site)
{
	const struct holder *holder = report_holder(section->report, site);

	if (holder)
		row->note = holder_words(section->report, holder, section->options->is_brief ? 1 : LIMIT_HOLDER_PATH);
}

static void add_site(struct section *section, struct table *table, const struct site *site)
{
	struct row *row = add_cost_row(section, table, site_row_id(site), SITE_CELL(site), section->type->metric,
	                               &site->costs, &site->before, &site->variances);
	struct display_frame via;

	describe_row(section, table, row, &site->costs);
	if (!site->runtime_use && report_site_via(section->report, site, section->type->metric, &via))
		row->detail = section_format(
			section, "%s; via %s", row->detail,
			report_fitted_name(
				section->report, report_brief_name(section->report, via.function_id),
				MAX(DETAIL_COLUMNS - MIN(strlen(row->detail), DETAIL_COLUMNS), MIN_VIA_COLUMNS)));
	if (section->type->metric == METRIC_LEAKED)
		add_holder(section, row, site);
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

static void sum_up_others(struct section *section, struct table *table, const ranking *listed)
{
	const struct report *report = section->report;
	enum metric metric = section->type->metric;
	struct costs others = report->totals;
	size_t count = 0;

	vec_for(site, &report->sites)
		count += (*site)->costs.metric[metric] != 0;
	vec_for(id, listed)
		costs_add(&others, &report->sites.items[*id]->costs, -1);
	if (count == listed->count)
		return;
	count -= listed->count;
	table->footer = table->if_empty =
		section_format(section, "%s%s in %zu %ssite%s, which -n %zu shows", listed->count ? "and " : "",
	                       format_cost(report, metric, others.metric[metric]).text, count,
	                       listed->count ? "more " : "small ", plural((int64_t)count), count + listed->count);
	if (listed->count == 0)
		table->footer = NULL;
}

void build_ranked(struct section *section)
{
	const struct report *report = section->report;
	const struct section_options *options = section->options;
	enum metric metric = section->type->metric;
	bool by_site = options->merge_backtraces || options->sites_only;

	if (options->is_brief && report->is_diff && !report_differs(report))
		return;

	AUTO_FREE ranking best = options->is_brief ? report_notable_sites(report, metric, entry_limit(options))
	                         : by_site         ? report_top_sites(report, metric, options->site_limit)
	                                           : report_top_rows(report, NULL, metric, options->site_limit);
	struct table *table = add_cost_table(section, LAYOUT_ENTRIES, section->type->key, "Site", section->type->title);

	if (!report->is_diff)
		add_column(table, "Share", NULL)->is_optional = true;
	table->stack_order = metric;
	table->is_spaced = options->path_limit > 1 || (options->path_limit > 0 && !options->is_brief);
	if (options->site_limit > 0)
		table->if_empty = report_why_unknown(report, metric) ?: report->is_diff ? "no difference" : "none";
	vec_for(index, &best) {
		if (by_site)
			add_site(section, table, report->sites.items[*index]);
		else
			add_whole_stack(section, table, *index);
	}
	if (options->is_brief)
		sum_up_others(section, table, &best);
}

/* The totals say when there is none, and a finding why that is not known. */
void build_lost(struct section *section)
{
	AUTO_FREE ranking any = report_top_sites(section->report, METRIC_LOST, 1);

	if (any.count > 0) {
		build_ranked(section);
	} else {
		data_begin(section, DATUM_ARRAY, section->type->key);
		data_end(section);
	}
}

void build_site_counts(struct section *section)
{
	data_begin(section, DATUM_LINE, "site_counts");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		size_t count = 0;

		vec_for(site, &section->report->sites)
			count += (*site)->costs.metric[metric] != 0;
		if (metric == METRIC_LOST && !report_knows(section->report, metric))
			data_text(section, metrics[metric].name, NULL);
		else
			data_uint(section, metrics[metric].name, count);
	}
	data_end(section);
}

static void add_growth(struct section *section, struct table *table, const struct growth *growth)
{
	const struct report *report = section->report;
	struct cell rate = { CELL_RATE, TONE_FIGURE, .value = growth->bytes_per_s,
		             .is_estimate = report->sampled && growth->ledger == LEDGER_HEAP };
	struct cell series = { CELL_SERIES, TONE_BAD, .series = growth->live_bytes, .length = growth->length };
	struct row *row = add_row(table, NULL, site_row_id(growth->site) + growth->ledger, SITE_CELL(growth->site),
	                          rate, series, TEXT_CELL(growth->ledger == LEDGER_HEAP ? "heap" : "mapped"),
	                          FIGURE_CELL(CELL_COUNT, growth->process_count));

	if (growth->ledger == LEDGER_HEAP)
		add_holder(section, row, growth->site);
	row->tag = growth->ledger == report->options.ledger ? NULL : "mapped";
	row->detail = section_format(section, "up to %s, and %s at the end", format_bytes(growth->highest_bytes).text,
	                             format_bytes(growth->live_bytes[growth->length - 1]).text);
	if (report->profile.catalog.processes.count > 1)
		row->detail = section_format(
			section, "%s, in pid %u%s", row->detail,
			report->profile.catalog.processes.items[growth->process].pid,
			growth->process_count > 1 ? section_format(section, " and %zu more", growth->process_count - 1)
						  : "");
}

void build_growing(struct section *section)
{
	enum { NOTABLE_SHARE = 100 };
	const struct report *report = section->report;
	size_t count = MIN(report->growing.count, entry_limit(section->options));
	int64_t other_rate = 0;

	while (section->options->is_brief && count > 1 &&
	       report->growing.items[count - 1].bytes_per_s < report->growing.items[0].bytes_per_s / NOTABLE_SHARE)
		count--;
	if (count == 0) {
		data_begin(section, DATUM_ARRAY, section->type->key);
		data_end(section);
		return;
	}

	struct table *table = add_table(section, LAYOUT_ENTRIES, section->type->key);

	if (report->is_diff)
		section->heading = "GROWING MEMORY (IN THE NEWER RUN)";
	table->stack_order = METRIC_PEAK;
	add_column(table, "Site", "site");
	add_column(table, "Per second", NULL);
	add_column(table, "Live bytes", NULL)->is_optional = true;
	add_column(table, NULL, "ledger");
	add_column(table, NULL, "growing_processes");
	for (size_t i = 0; i < report->growing.count; i++) {
		if (i < count)
			add_growth(section, table, &report->growing.items[i]);
		else
			other_rate = MIN(other_rate + report->growing.items[i].bytes_per_s, INT64_MAX / 2);
	}
	if (section->options->is_brief && count < report->growing.count)
		table->footer = section_format(section, "and %s/s in %zu more", format_bytes(other_rate).text,
		                               report->growing.count - count);
}

void build_mappings(struct section *section)
{
	const struct costs *totals = &section->report->profile.ledgers[LEDGER_MAPPED].totals;
	AUTO_FREE mapping_list sites = report_mappings(section->report, entry_limit(section->options));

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
