/* A summary for a pull request: verdicts, totals, and a short table for each cost. */
#include <string.h>

#include "analyzer/render/layout.h"
#include "common/base/escape.h"

enum { MAX_CODE_BYTES = 200 };

/* Text that cannot become markup, a link, a mention or the end of a table cell. */
static void put_prose(FILE *out, const char *text)
{
	char *escaped = escape_text(text);

	for (const char *at = escaped; *at; at++) {
		if (*at == '@' || *at == '#')
			fprintf(out, "`%c`", *at);
		else if (*at == '<' || *at == '&')
			fputs(*at == '<' ? "&lt;" : "&amp;", out);
		else
			fprintf(out, "%s%c", strchr("\\`*_[]|~$>", *at) || (*at == ':' && at[1] == '/') ? "\\" : "",
			        *at);
	}
	free(escaped);
}

/* A code span. It cannot hold a backtick, and in a table a bar needs its backslash even here. */
static void put_code(FILE *out, const char *text, bool in_table)
{
	char *escaped = escape_text(*text ? text : " ");
	const char *at = escaped;

	putc('`', out);
	for (; *at && (at - escaped < MAX_CODE_BYTES || (*at & 0xc0) == 0x80); at++) {
		if (*at == '`' || (*at == '\\' && at[1] == '|'))
			fprintf(out, "\\x%02x", *at);
		else
			fprintf(out, "%s%c", *at == '|' && in_table ? "\\" : "", *at);
	}
	fputs(*at ? "...`" : "`", out);
	free(escaped);
}

static void put_site(FILE *out, const struct report *report, const struct site *site, bool in_table)
{
	const struct display_frame *where = &site->where;

	put_code(out, report_brief_name(report, where->function_id), in_table);
	if (*where->file) {
		char *place = xasprintf("%s:%u", basename(where->file), where->line);

		fputs(" at ", out);
		put_code(out, place, in_table);
		free(place);
	}
	if (site->change != SITE_KEPT)
		fputs(site->change == SITE_NEW ? " (new)" : " (vanished)", out);
}

/* Two tildes on a line would strike out what is between them, so estimates are marked by their error instead. */
static void put_cost(FILE *out, const struct report *report, enum metric metric, int64_t cost, double variance)
{
	fputs(format_signed(metric, cost, report->is_diff).text, out);
	if (report->sampled)
		fprintf(out, " ± %s", format_metric(metric, report_error(variance)).text);
}

static void put_cost_cells(FILE *out, const struct report *report, enum metric metric, const struct costs *costs,
                           const struct costs *before, const struct variances *variances)
{
	if (report->is_diff) {
		struct costs after = *before;

		costs_add(&after, costs, 1);
		fprintf(out, " | %s | %s", format_metric(metric, before->metric[metric]).text,
		        format_metric(metric, after.metric[metric]).text);
	}
	fputs(" | ", out);
	put_cost(out, report, metric, costs->metric[metric], variances->metric[metric]);
	if (report->is_diff && costs->metric[metric] != 0 && before->metric[metric] != 0)
		fprintf(out, " (%s%s)", costs->metric[metric] > 0 ? "+" : "",
		        format_share(costs->metric[metric], before->metric[metric]).text);
	fputs(" |\n", out);
}

static void put_table_head(FILE *out, const struct report *report, const char *first, const char *cost)
{
	if (report->is_diff)
		fprintf(out, "\n| %s | Before | After | Change |\n|---|--:|--:|--:|\n", first);
	else
		fprintf(out, "\n| %s | %s |\n|---|--:|\n", first, cost);
}

static void put_budgets(FILE *out, const struct report *report, const struct layout *layout)
{
	static const char *const labels[] = { "Met", "**Unproven**", "**Exceeded**" };

	if (layout->budgets.count > 0)
		putc('\n', out);
	vec_for(budget, &layout->budgets) {
		struct budget_result result = budget_judge(budget, report);
		char *description = describe_budget(budget, &result);

		fprintf(out, "- %s ", labels[result.verdict]);
		put_code(out, budget->text, false);
		fprintf(out, ": %s\n", description);
		for (size_t i = 0; i < result.culprit_count; i++) {
			fprintf(out, "  - %s in ",
			        format_signed(budget->metric, result.culprits[i].cost, budget->kind != BUDGET_ABSOLUTE)
			                .text);
			put_site(out, report, result.culprits[i].site, false);
			putc('\n', out);
		}
		free(description);
	}
}

static void put_opening(FILE *out, const struct report *report, const struct layout *layout)
{
	bool exceeded = budgets_verdict(&layout->budgets, report) == VERDICT_EXCEEDED;
	const char *met = report->untraced.count > 0 ? ": budgets met" UNTRACED_CAVEAT : ": budgets met";
	const char *verdict = layout->budgets.count > 0 ? met : "";

	fprintf(out, "## Memory %s%s\n\n", report->is_diff ? "changes" : "profile",
	        exceeded           ? ": budget exceeded"
	        : report->complete ? verdict
	                           : ": incomplete");
	put_code(out, catalog_text(&report->profile.catalog, report->profile.catalog.command), false);
	if (report->is_diff) {
		fputs(" against ", out);
		put_code(out, catalog_text(&report->baseline.catalog, report->baseline.catalog.command), false);
	}
	putc('\n', out);
	vec_for(finding, &report->findings) {
		if (finding->level == FINDING_HINT)
			continue;
		fprintf(out, "\n> **%s:** ", finding_level_name(finding->level));
		put_prose(out, finding->text);
		putc('\n', out);
	}
}

static void put_ranked(FILE *out, const struct report *report, const struct layout *layout, enum metric metric)
{
	ranking best = report_top_sites(report, metric, layout->ranked[metric] ? layout->site_limit : 0);

	if (best.count > 0) {
		fprintf(out, "\n### %s\n", metrics[metric].title);
		put_table_head(out, report, "Site", metrics[metric].title);
	}
	vec_for(id, &best) {
		const struct site *site = report->sites.items[*id];

		fputs("| ", out);
		put_site(out, report, site, true);
		put_cost_cells(out, report, metric, &site->costs, &site->before, &site->variances);
	}
	vec_free(&best);
}

static void put_growing(FILE *out, const struct report *report, const struct layout *layout)
{
	ranking best = report_growing_sites(report, layout->growing ? layout->site_limit : 0);

	if (best.count > 0)
		fputs("\n### Growing\n\n| Site | Per second |\n|---|--:|\n", out);
	vec_for(id, &best) {
		fputs("| ", out);
		put_site(out, report, report->sites.items[*id], true);
		fprintf(out, " | %s |\n", format_bytes(report->sites.items[*id]->growth_bytes_per_s).text);
	}
	vec_free(&best);
}

void write_markdown_report(FILE *out, const struct report *report, const struct layout *layout)
{
	put_opening(out, report, layout);
	put_budgets(out, report, layout);
	put_table_head(out, report, "Total", "Value");
	for (int section = 0; section < METRIC_COUNT; section++) {
		enum metric metric = metrics_in_report_order[section];

		if (!report_knows(report, metric))
			continue;
		fprintf(out, "| %s", metrics[metric].title);
		put_cost_cells(out, report, metric, &report->totals, &report->totals_before, &report->variances);
	}
	for (int section = 0; section < METRIC_COUNT; section++)
		put_ranked(out, report, layout, metrics_in_report_order[section]);
	put_growing(out, report, layout);
}
