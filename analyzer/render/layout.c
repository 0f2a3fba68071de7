#include "analyzer/render/layout.h"

#include <string.h>

static struct short_text prefixed(const char *prefix, struct short_text rest)
{
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%.1s%.30s", prefix, rest.text);
	return out;
}

struct short_text format_signed(enum metric metric, int64_t value, bool is_change)
{
	return prefixed(is_change && value > 0 ? "+" : "", format_metric(metric, value));
}

struct short_text format_cost(const struct report *report, enum metric metric, int64_t value)
{
	if (!report_knows(report, metric))
		return (struct short_text){ "unknown" };
	return prefixed(report->sampled ? "~" : "", format_signed(metric, value, report->is_diff));
}

struct short_text format_share(int64_t part, int64_t whole)
{
	struct short_text out = { "" };

	if (whole != 0)
		snprintf(out.text, sizeof(out.text), "%.1f%%", 100 * (double)part / (double)whole);
	return out;
}

const char *finding_level_name(enum finding_level level)
{
	static const char *const names[] = { "incomplete", "warning", "note", "hint" };

	return names[level];
}

char *describe_budget(const struct budget *budget, const struct budget_result *result)
{
	bool is_change = budget->kind != BUDGET_ABSOLUTE;
	struct short_text value = format_signed(budget->metric, result->value, is_change);
	struct short_text limit = format_signed(budget->metric, result->limit, is_change);
	char margin[64] = "";

	/* Rounded sizes can look equal where the budget is exceeded by a few bytes. */
	if (result->value != result->limit && strcmp(value.text, limit.text) == 0) {
		value = format_signed(METRIC_ALLOCATIONS, result->value, is_change);
		limit = format_signed(METRIC_ALLOCATIONS, result->limit, is_change);
	}
	if (result->error > 0)
		snprintf(margin, sizeof(margin), " (estimated, +/-%s)",
		         format_metric(budget->metric, result->error).text);
	return xasprintf("%s %s %s%s, %s the limit of %s%s", metrics[budget->metric].name,
	                 is_change ? "changed by" : "is", value.text, margin,
	                 result->verdict == VERDICT_EXCEEDED ? "over" : "within", limit.text,
	                 result->verdict == VERDICT_UNPROVEN ? ", but a trace is incomplete"
	                 : result->misses_processes          ? UNTRACED_CAVEAT
	                                                     : "");
}
