/* The sections about the run as a whole: totals, findings, hints and budgets. */
#include "analyzer/model/breakdown.h"
#include "analyzer/sections/cost_table.h"
#include "analyzer/sections/sections.h"

/* Without a table of processes, the totals say how the one process ended. */
static const char *describe_only_ending(struct section *section)
{
	AUTO_FREE owner_list processes = report_owners(section->report, false);
	const struct process *only = processes.count == 1 ? processes.items[0].process : NULL;
	size_t allocating = 0;

	vec_for(owner, &processes)
		if (owner->allocated)
			only = allocating++ == 0 ? owner->process : NULL;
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
	table->footer = describe_only_ending(section);

	data_begin(section, DATUM_OBJECT, "totals");
	add_datum(section, DATUM_COSTS, .costs = &report->totals, .variances = &report->variances);
	data_int(section, "leaked_allocations", report->totals.leaked_allocations);
	data_int(section, "allocated_bytes", report->totals.allocated_bytes);
	data_int(section, "suppressed_bytes", report->suppressed_bytes);
	data_int(section, "peak_rss_bytes", report->peak_rss_bytes);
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

/* Readers get the hints later, but JSON has them in this list too. */
void build_findings(struct section *section)
{
	data_begin(section, DATUM_ARRAY, "findings");
	vec_for(finding, &section->report->findings) {
		if (finding->level != FINDING_HINT)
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
}

void build_hints(struct section *section)
{
	bool explains_rss = section_is_shown(section->options, "resident");

	vec_for(finding, &section->report->findings)
		if (finding->level == FINDING_HINT && !(finding->code == FOUND_RSS_GAP && explains_rss))
			add_finding(section, finding);
}

static void add_verdict(struct section *section, const struct budget *budget, const struct budget_result *result)
{
	add_paragraph(section, (struct paragraph){ .tone = result->verdict == VERDICT_MET ? TONE_GOOD : TONE_BAD,
	                                           .label = verdict_names[result->verdict],
	                                           .is_verdict = true,
	                                           .code = budget->text,
	                                           .text = section_own(section, budget_describe(budget, result)) });
	if (result->culprit_count == 0)
		return;

	struct table *table = add_list(section, LAYOUT_SUBLIST, "Site", metrics[budget->metric].title);

	for (size_t i = 0; i < result->culprit_count; i++) {
		const struct site *site = result->culprits[i].site;
		struct cell cost = metric_cell(budget->metric, result->culprits[i].cost);

		cost.is_change = budget->kind != BUDGET_ABSOLUTE;
		cost.tone = TONE_FIGURE;
		add_row(table, NULL, site_row_id(site), SITE_CELL(site), cost);
	}
}

static void add_budget_data(struct section *section, const struct budget *budget, const struct budget_result *result)
{
	data_begin(section, DATUM_OBJECT, NULL);
	data_text(section, "budget", budget->text);
	data_text(section, "metric", metrics[budget->metric].name);
	data_text(section, "verdict", verdict_names[result->verdict]);
	data_texts(section, "untraced", &section->report->untraced);
	data_int(section, "limit", result->limit);
	data_int(section, "value", result->value);
	if (result->error > 0)
		data_int(section, "error", result->error);
	data_begin(section, DATUM_ARRAY, "sites");
	for (size_t i = 0; i < result->culprit_count; i++) {
		data_begin(section, DATUM_LINE, NULL);
		add_datum(section, DATUM_FRAME, .site = result->culprits[i].site);
		data_int(section, "value", result->culprits[i].cost);
		data_end(section);
	}
	data_end(section);
	data_end(section);
}

void build_budgets(struct section *section)
{
	data_begin(section, DATUM_ARRAY, "budgets");
	vec_for(budget, &section->options->budgets) {
		struct budget_result result = budget_judge(budget, section->report);

		add_verdict(section, budget, &result);
		add_budget_data(section, budget, &result);
	}
	data_end(section);
}
