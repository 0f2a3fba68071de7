/* The section with each budget's verdict. */
#include "analyzer/sections/sections.h"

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
	if (result->unknown_because)
		data_text(section, "value", NULL);
	else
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
	vec_for(budget, &section->report->options.budgets) {
		struct budget_result result = budget_judge(budget, section->report);

		add_verdict(section, budget, &result);
		add_budget_data(section, budget, &result);
	}
	data_end(section);
}
