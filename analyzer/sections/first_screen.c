/* The first screen: totals, the findings that fit, and the largest sites. The other findings follow it. */
#include <string.h>

#include "analyzer/model/breakdown.h"
#include "analyzer/sections/cost_table.h"
#include "analyzer/sections/sections.h"
#include "common/base/escape.h"
#include "common/base/wrap.h"

enum {
	FIXED_LINES = 6, /* the command, two of totals, two empty ones, and the titles above the sites */
	MIN_SITES = 3,
	MAX_SITES = 8,
};

/* How the one process ended, or that the totals are sums over several. */
static const char *describe_processes(struct section *section)
{
	const struct report *report = section->report;
	AUTO_FREE owner_list processes = report_owners(report, false);
	const struct process *only = processes.count == 1 ? processes.items[0].process : NULL;
	size_t allocating = 0, exited = 0;

	vec_for(owner, &processes) {
		if (!owner->allocated)
			continue;
		only = allocating++ == 0 ? owner->process : NULL;
		exited += owner->process->ending != ENDED_DETACHED && owner->process->ending != ENDED_UNKNOWN;
	}
	if (allocating > 1)
		return section_format(
			section, "all but the peak are sums over %zu processes, %s of which have exited%s", allocating,
			exited == allocating ? "all"
			: exited             ? format_count((int64_t)exited).text
					     : "none",
			report->knows_pss && !report->is_diff
				? section_format(section, "; peak PSS %s", format_bytes(report->peak_pss_bytes).text)
				: "");
	return only && only->pid != 0
	               ? section_format(section, "pid %u ended: %s", only->pid, process_ending_text(only).text)
	               : NULL;
}

void build_totals(struct section *section)
{
	const struct report *report = section->report;
	struct table *table = add_cost_table(section, LAYOUT_SENTENCE, NULL, "Total", "Value");

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (!report_knows(report, metric))
			continue;

		struct row *row = add_cost_row(section, table, metric, TEXT_CELL(metrics[metric].title), metric,
		                               &report->totals, &report->totals_before, &report->variances);

		row->detail = metrics[metric].after_figure;
	}
	table->footer = describe_processes(section);

	data_begin(section, DATUM_OBJECT, "totals");
	add_datum(section, DATUM_COSTS, .costs = &report->totals, .variances = &report->variances);
	data_int(section, "leaked_allocations", report->totals.leaked_allocations);
	data_int(section, "allocated_bytes", report->totals.allocated_bytes);
	data_int(section, "suppressed_bytes", report->suppressed_bytes);
	data_int(section, "unseen_peak_bytes", report->ledger->unseen_peak_bytes);
	data_int(section, "peak_rss_bytes", report->peak_rss_bytes);
	if (report->knows_pss)
		data_int(section, "peak_pss_bytes", report->peak_pss_bytes);
	else
		data_text(section, "peak_pss_bytes", NULL);
	data_end(section);
	if (report->is_diff) {
		data_begin(section, DATUM_LINE, "baseline");
		data_text(section, "command", section->document->baseline_command);
		add_datum(section, DATUM_COSTS, .costs = &report->totals_before);
		data_end(section);
	}
}

static void add_finding(struct section *section, const struct finding *finding)
{
	static const enum tone tones[] = { [FINDING_INCOMPLETE] = TONE_BAD,
		                           [FINDING_WARNING] = TONE_BAD,
		                           [FINDING_NOTE] = TONE_FIGURE,
		                           [FINDING_HINT] = TONE_HINT };

	add_paragraph(section, (struct paragraph){ .tone = tones[finding->level],
	                                           .label = finding_level_name(finding->level),
	                                           .text = finding->text,
	                                           .finding = finding });
}

static size_t lines_of(const char *label, const char *text)
{
	AUTO_FREE char *escaped = escape_text(text);

	return wrap_line_count(escaped, TEXT_COLUMNS - strlen(label) - strlen(": "));
}

/* NULL if something is wrong, or if a diff has changes to show. It claims only what was looked at. */
static const char *all_clear(const struct report *report)
{
	vec_for(finding, &report->findings)
		if (finding_is_problem(finding))
			return NULL;
	if (report->is_diff && !report_differs(report))
		return "No site differs from the baseline by a margin that matters.";
	if (report->options.budgets.count > 0) {
		vec_for(budget, &report->options.budgets)
			if (budget_judge(budget, report).verdict != VERDICT_MET)
				return NULL;
		return "Every budget is met.";
	}
	if (report->is_diff)
		return NULL;
	if (report->totals.leaked_bytes > 0 && report_knows(report, METRIC_LOST))
		return "Nothing looks wrong: what leaked is still reachable, and no growth or waste stands out.";
	return report->totals.leaked_bytes == 0
	               ? "Nothing looks wrong: nothing leaked, and no growth or waste stands out."
	               : "Nothing looks wrong: no growth or waste stands out. \"Leaked\" is what was live at the end.";
}

/* How many findings the first screen has, and how many lines that leaves for sites. */
static size_t count_first_findings(const struct report *report, size_t *site_lines)
{
	const char *clear = all_clear(report);
	size_t left =
		FIRST_SCREEN_LINES - FIXED_LINES - report->is_diff - MIN_SITES - (clear ? lines_of("ok", clear) : 0);
	size_t count = 0;

	vec_for(finding, &report->findings) {
		size_t lines = lines_of(finding_level_name(finding->level), finding->text);

		/* One line stays for saying that more follow. */
		if (lines + (finding != vec_last(&report->findings)) > left)
			break;
		left -= lines;
		count++;
	}
	*site_lines = MIN_SITES + left - (count < report->findings.count);
	return count;
}

void build_findings(struct section *section)
{
	const struct report *report = section->report;
	size_t site_lines, count = count_first_findings(report, &site_lines), rest = report->findings.count - count;
	const char *clear = all_clear(report);

	if (clear)
		add_paragraph(section, (struct paragraph){ TONE_GOOD, "ok", .text = clear });
	data_begin(section, DATUM_ARRAY, "findings");
	vec_for(finding, &report->findings) {
		if (finding < report->findings.items + count)
			add_finding(section, finding);
		data_begin(section, DATUM_LINE, NULL);
		data_text(section, "level", finding_level_name(finding->level));
		data_text(section, "text", finding->text);
		data_text(section, "code", finding_code_name(finding->code));
		if (finding->site)
			add_datum(section, DATUM_FRAME, .site = finding->site);
		data_end(section);
	}
	data_end(section);
	data_texts(section, "wrappers", &report->wrappers);
	if (rest > 0)
		add_paragraph(section, (struct paragraph){ .tone = TONE_FAINT,
		                                           .text = section_format(section, "and %zu more %s", rest,
		                                                                  section->options->summary_only
		                                                                          ? "in the full report"
		                                                                          : "below") });
}

void build_hints(struct section *section)
{
	size_t site_lines;

	for (size_t i = count_first_findings(section->report, &site_lines); i < section->report->findings.count; i++)
		add_finding(section, &section->report->findings.items[i]);
}

/* Takes the costs in turn, so that each has its largest site. */
static ranking largest_sites(const struct report *report, size_t limit)
{
	ranking by_metric[METRIC_COUNT], sites = { 0 };
	AUTO_IDMAP listed = { 0 };

	for (int i = 0; i < METRIC_COUNT; i++)
		by_metric[i] = report_notable_sites(report, metrics_in_column_order[i], limit);
	for (size_t rank = 0; rank < limit; rank++)
		for (int i = 0; i < METRIC_COUNT && sites.count < limit; i++)
			if (rank < by_metric[i].count && idmap_number(&listed, by_metric[i].items[rank]) > sites.count)
				vec_push(&sites, by_metric[i].items[rank]);
	for (int i = 0; i < METRIC_COUNT; i++)
		vec_free(&by_metric[i]);
	return sites;
}

void build_largest_sites(struct section *section)
{
	const struct report *report = section->report;
	AUTO_FREE VEC(enum metric) shown = { 0 };
	size_t site_lines;

	count_first_findings(report, &site_lines);

	AUTO_FREE ranking sites =
		largest_sites(report, MIN(MIN(site_lines, (size_t)MAX_SITES), section->options->site_limit));

	for (int i = 0; i < METRIC_COUNT; i++) {
		bool has_cost = false;

		vec_for(id, &sites)
			has_cost |= report->sites.items[*id]->costs.metric[metrics_in_column_order[i]] != 0;
		if (has_cost && section_is_shown(section->options, metrics[metrics_in_column_order[i]].name))
			vec_push(&shown, metrics_in_column_order[i]);
	}
	if (shown.count == 0)
		return;

	struct table *table = add_table(section, LAYOUT_GRID, NULL);

	vec_for(metric, &shown)
		add_column(table, metrics[*metric].name, NULL);
	add_column(table, report->is_diff ? "sites that changed most" : "largest sites", NULL);
	table->figure_column = 0;
	table->stack_order = shown.items[0];
	vec_for(id, &sites) {
		const struct site *site = report->sites.items[*id];
		struct row *row = add_row(table, NULL, site_row_id(site), EMPTY_CELL);

		for (size_t i = 0; i < shown.count; i++)
			if (site->costs.metric[shown.items[i]] != 0)
				row->cells[i] = cost_cell(report, shown.items[i], site->costs.metric[shown.items[i]]);
		row->cells[shown.count] = SITE_CELL(site);
	}
}
