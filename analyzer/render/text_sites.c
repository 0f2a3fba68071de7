/* The sections of the text report that list sites. */
#include <math.h>
#include <string.h>

#include "analyzer/model/breakdown.h"
#include "analyzer/model/kernel.h"
#include "analyzer/model/paths.h"
#include "analyzer/render/text_sections.h"

enum { COST_COLUMNS = 11, SITE_COLUMN = COST_COLUMNS + 2, PATH_COST_COLUMNS = 10, SPARK_COLUMNS = 24 };

static void indent(struct text *text, int columns)
{
	fprintf(text->out, "%*s", columns, "");
}

static void print_entry(struct text *text, const struct report *report, enum text_style style, const char *cost,
                        const struct display_frame *where)
{
	text_print(text, style, "%*s", COST_COLUMNS, cost);
	indent(text, SITE_COLUMN - COST_COLUMNS);
	text_frame(text, report, where, SITE_COLUMN);
}

static enum text_style cost_style(const struct report *report, int64_t cost)
{
	return !report->is_diff ? STYLE_COST : cost > 0 ? STYLE_BAD : STYLE_GOOD;
}

static const char *plural(int64_t count)
{
	return count == 1 || count == -1 ? "" : "s";
}

/* What the headline figure leaves unsaid. */
static void print_other_costs(struct text *text, const struct report *report, enum metric metric,
                              const struct costs *costs)
{
	struct short_text calls = format_cost(report, METRIC_ALLOCATIONS, costs->allocations);

	if (metric == METRIC_ALLOCATIONS)
		text_print(text, STYLE_PLAIN, "%s allocated, %s held at the peak",
		           format_cost(report, METRIC_PEAK, costs->allocated_bytes).text,
		           format_cost(report, METRIC_PEAK, costs->peak_bytes).text);
	else if (report->is_diff && costs->allocations == 0 && costs->leaked_allocations == 0)
		text_print(text, STYLE_PLAIN, "in as many calls as before");
	else if (metric == METRIC_LEAKED)
		text_print(text, STYLE_PLAIN, "%s block%s never freed, of %s allocated",
		           format_cost(report, METRIC_ALLOCATIONS, costs->leaked_allocations).text,
		           plural(costs->leaked_allocations), calls.text);
	else if (metric == METRIC_TEMPORARY && !report->is_diff)
		text_print(text, STYLE_PLAIN, "%s of its %s call%s",
		           format_share(costs->temporary, costs->allocations).text, calls.text,
		           plural(costs->allocations));
	else
		text_print(text, STYLE_PLAIN, "%s call%s", calls.text, plural(costs->allocations));
}

static void print_details(struct text *text, const struct report *report, enum metric metric, const struct costs *costs,
                          const struct costs *before, const struct variances *variances)
{
	int64_t cost = costs->metric[metric];

	if (report->sampled)
		text_print(text, STYLE_PLAIN, "+/-%s; ",
		           format_metric(metric, report_error(variances->metric[metric])).text);
	if (report->is_diff) {
		struct costs after = *before;

		costs_add(&after, costs, 1);
		text_print(text, STYLE_PLAIN, "%s -> %s; ", format_metric(metric, before->metric[metric]).text,
		           format_metric(metric, after.metric[metric]).text);
	} else {
		text_print(text, STYLE_PLAIN, "%s of the total; ",
		           format_share(cost, report->totals.metric[metric]).text);
	}
	print_other_costs(text, report, metric, costs);
	text_end_line(text);
}

/* The cost, if any, ends at `column`. Returns whether there was any caller. */
static bool print_callers(struct text *text, const struct report *report, uint32_t stack, size_t depth, int column,
                          const char *cost)
{
	struct frame_walk walk = walk_callers(report, stack);
	struct display_frame frame;
	size_t shown = 0;

	for (; shown < depth && next_caller(&walk, &frame); shown++) {
		text_print(text, STYLE_PLAIN, "%*s%s", column, shown == 0 ? cost : "", *cost ? "  " : "");
		text_print(text, STYLE_FAINT, "from ");
		text_styled_frame(text, STYLE_PLAIN, report, &frame, column + strlen(*cost ? "  from " : "from "));
	}
	return shown > 0;
}

static void print_paths(struct text *text, const struct report *report, const struct layout *layout,
                        const struct site *site, enum metric metric)
{
	size_t depth = layout->path_depth ? layout->path_depth : SIZE_MAX;
	struct call_paths paths = site_call_paths(report, site, metric, layout->path_limit, depth);
	bool alone = paths.heaviest.count == 1 && paths.other_count == 0;
	int column = alone ? SITE_COLUMN : SITE_COLUMN + PATH_COST_COLUMNS;

	vec_for(path, &paths.heaviest) {
		struct short_text cost = format_cost(report, metric, path->costs.metric[metric]);

		if (!print_callers(text, report, path->stack, depth, column, alone ? "" : cost.text) && !alone) {
			text_print(text, STYLE_PLAIN, "%*s  with no caller of the program's", column, cost.text);
			text_end_line(text);
		}
	}
	if (paths.other_count > 0 && layout->path_limit > 0) {
		text_print(text, STYLE_FAINT, "%*s  from %zu other place%s", column,
		           format_cost(report, metric, paths.other_cost).text, paths.other_count,
		           plural((int64_t)paths.other_count));
		text_end_line(text);
	}
	vec_free(&paths.heaviest);
}

static void print_site(struct text *text, const struct report *report, const struct layout *layout,
                       const struct site *site, enum metric metric)
{
	int64_t cost = site->costs.metric[metric];

	print_entry(text, report, cost_style(report, cost), format_cost(report, metric, cost).text, &site->where);
	indent(text, SITE_COLUMN);
	if (site->change != SITE_KEPT)
		text_print(text, cost_style(report, cost), site->change == SITE_NEW ? "[new] " : "[vanished] ");
	if (site->runtime_use)
		text_print(text, STYLE_FAINT, "[%s] ", site->runtime_use);
	print_details(text, report, metric, &site->costs, &site->before, &site->variances);
	if (!site->runtime_use)
		print_paths(text, report, layout, site, metric);
}

static void print_whole_stack(struct text *text, const struct report *report, uint32_t index, enum metric metric)
{
	const struct stack_costs *row = &report->rows[index];
	int64_t cost = row->costs.metric[metric];
	struct frame_walk walk = report_walk(report, row->stack);
	struct display_frame frame;

	text_print(text, cost_style(report, cost), "%*s  ", COST_COLUMNS, format_cost(report, metric, cost).text);
	print_details(text, report, metric, &row->costs, report->is_diff ? &report->rows_before[index] : NULL,
	              report->sampled ? &report->row_variances[index] : NULL);
	while (frame_walk_next(&walk, &frame)) {
		indent(text, SITE_COLUMN);
		text_styled_frame(text, frame.is_user ? STYLE_NAME : STYLE_PLAIN, report, &frame, SITE_COLUMN);
	}
}

static const char *why_empty(const struct report *report, enum metric metric)
{
	if (!report_knows(report, metric))
		return report_why_unknown(report, metric);
	return report->is_diff ? "no difference" : "none";
}

void print_ranked(struct text *text, const struct report *report, const struct layout *layout, enum metric metric)
{
	ranking best = layout->merge_backtraces ? report_top_sites(report, metric, layout->site_limit)
	                                        : report_top_rows(report, NULL, metric, layout->site_limit);

	text_heading(text, metrics[metric].heading);
	vec_for(index, &best) {
		if (layout->merge_backtraces)
			print_site(text, report, layout, report->sites.items[*index], metric);
		else
			print_whole_stack(text, report, *index, metric);
		if (layout->path_limit > 0 && index != vec_last(&best))
			text_end_line(text);
	}
	if (best.count == 0 && layout->site_limit > 0)
		text_paragraph(text, STYLE_PLAIN, "  ", "%s", why_empty(report, metric));
	text_end_line(text);
	vec_free(&best);
}

/* From the lowest reading to the highest, so that a slow leak shows on top of a large table. */
static void print_sparkline(struct text *text, const int64_t *values, size_t count)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const letters[] = { "_", ".", ",", "-", "=", "+", "*", "#" };
	size_t columns = MIN(count, (size_t)SPARK_COLUMNS), top_level = LENGTH(blocks) - 1;
	double lowest = INFINITY, highest = -INFINITY;
	char line[SPARK_COLUMNS * sizeof("█")] = "", *end = line;

	for (size_t i = 0; i < count; i++) {
		lowest = fmin(lowest, (double)values[i]);
		highest = fmax(highest, (double)values[i]);
	}
	for (size_t column = 0; column < columns; column++) {
		size_t point = (column + 1) * count / columns - 1;
		double height = ((double)values[point] - lowest) / fmax(highest - lowest, 1);

		end = stpcpy(end, (text->utf8 ? blocks : letters)[lround(height * (double)top_level)]);
	}
	text_print(text, STYLE_BAD, "%s", line);
}

void print_growing(struct text *text, const struct report *report, const struct layout *layout)
{
	ranking best = report_growing_sites(report, layout->site_limit);
	size_t count = report->ledger->timeline.count;
	int64_t *live = xcalloc(count + 1, sizeof(*live));

	if (best.count > 0)
		text_heading(text, report->is_diff ? "GROWING MEMORY (IN THE NEWER RUN)" : "GROWING MEMORY");
	vec_for(id, &best) {
		const struct site *site = report->sites.items[*id];
		char rate[64];
		int64_t highest = 0;

		snprintf(rate, sizeof(rate), "%s%s/s", report->sampled ? "~" : "",
		         format_bytes(site->growth_bytes_per_s).text);
		print_entry(text, report, STYLE_COST, rate, &site->where);
		report_live_bytes(report, site, live);
		for (size_t point = 0; point < count; point++)
			highest = MAX(highest, live[point]);
		indent(text, SITE_COLUMN);
		print_sparkline(text, live, count);
		text_print(text, STYLE_PLAIN, "  up to %s, and %s at the end", format_bytes(highest).text,
		           format_bytes(live[count - 1]).text);
		text_end_line(text);
	}
	if (best.count > 0)
		text_end_line(text);
	vec_free(&best);
	free(live);
}

void print_mappings(struct text *text, const struct report *report, const struct layout *layout)
{
	const struct costs *totals = &report->profile.ledgers[LEDGER_MAPPED].totals;
	mapping_list sites = report_mappings(report, layout->site_limit);

	if (sites.count == 0)
		return;
	text_heading(text, "MAPPED MEMORY");
	text_paragraph(
		text, STYLE_PLAIN, "  ",
		"Apart from the heap, the program's own mmap and brk calls held %s at their peak and %s at the end, "
		"touched or not. --ledger mapped has the full report.",
		format_bytes(totals->peak_bytes).text, format_bytes(totals->leaked_bytes).text);
	vec_for(entry, &sites)
		print_entry(text, report, STYLE_COST, format_bytes(entry->costs.peak_bytes).text, &entry->site->where);
	text_end_line(text);
	vec_free(&sites);
}

static void print_kernel_calls(struct text *text, const struct kernel_figures *figures, int column)
{
	static const char *const labels[KERNEL_CALL_COUNT] = {
		"brk growth", "brk shrink", "mmap", "munmap", "mremap", "thread arena growth", "thread arena shrink",
	};

	for (int call = 0; call < KERNEL_CALL_COUNT; call++) {
		if (figures->calls[call] == 0)
			continue;
		text_print(text, STYLE_PLAIN, "%*s  %s%s, %s%s", column, format_count(figures->calls[call]).text,
		           labels[call], plural(figures->calls[call]), format_bytes(figures->bytes[call]).text,
		           figures->calls[call] == 1 ? "" : " in all");
		text_end_line(text);
	}
}

void print_kernel(struct text *text, const struct report *report, const struct layout *layout)
{
	struct kernel_summary kernel;

	kernel_summarise(&kernel, report);
	text_heading(text, report->is_diff ? "KERNEL TRAFFIC (IN THE NEWER RUN)" : "KERNEL TRAFFIC");
	if (kernel.unknown_because)
		text_paragraph(text, STYLE_PLAIN, "  ", "Unknown: %s.", kernel.unknown_because);
	else if (kernel.partial_because)
		text_paragraph(text, STYLE_PLAIN, "  ", "Note: %s.", kernel.partial_because);
	else if (!isnan(kernel.user_space_share))
		text_paragraph(text, STYLE_PLAIN, "  ", "malloc served %.2f%% of the allocations in user space.",
		               floor(kernel.user_space_share * 10000) / 100);
	else
		text_paragraph(text, STYLE_PLAIN, "  ", "There were no allocations.");
	print_kernel_calls(text, &kernel.totals, COST_COLUMNS);
	text_end_line(text);
	for (size_t i = 0; i < MIN(kernel.sites.count, layout->site_limit); i++) {
		indent(text, 2);
		text_frame(text, report, &kernel.sites.items[i].site->where, 2);
		print_kernel_calls(text, &kernel.sites.items[i].figures, COST_COLUMNS);
	}
	if (kernel.sites.count > layout->site_limit)
		text_paragraph(text, STYLE_PLAIN, "  ", "and %zu more sites", kernel.sites.count - layout->site_limit);
	if (kernel.sites.count > 0)
		text_end_line(text);
	kernel_summary_destroy(&kernel);
}

void print_budgets(struct text *text, const struct report *report, const struct layout *layout)
{
	static const char *const labels[] = { "  met       ", "  UNPROVEN  ", "  EXCEEDED  " };

	if (layout->budgets.count == 0)
		return;
	text_heading(text, "BUDGETS");
	vec_for(budget, &layout->budgets) {
		struct budget_result result = budget_judge(budget, report);
		char *description = describe_budget(budget, &result);

		text_paragraph(text, result.verdict == VERDICT_MET ? STYLE_GOOD : STYLE_BAD, labels[result.verdict],
		               "%s: %s", budget->text, description);
		for (const struct culprit *culprit = result.culprits; culprit < result.culprits + result.culprit_count;
		     culprit++) {
			text_print(text, STYLE_COST, "%*s  ", SITE_COLUMN + PATH_COST_COLUMNS,
			           format_signed(budget->metric, culprit->cost, budget->kind != BUDGET_ABSOLUTE).text);
			text_frame(text, report, &culprit->site->where, SITE_COLUMN + PATH_COST_COLUMNS + 2);
		}
		free(description);
	}
	text_end_line(text);
}
