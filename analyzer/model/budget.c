#include "analyzer/model/budget.h"

#include <stdio.h>
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/top.h"

static const int64_t HUNDRED_PERCENT = 100000000;

const char *const verdict_names[] = { "met", "unproven", "exceeded" };

static bool parse_amount(const char *text, struct budget *budget)
{
	size_t digits = strspn(text, "0123456789. ");
	uint64_t amount;
	bool parsed;

	if (text[digits] == '%' && text[digits + 1] == '\0') {
		AUTO_FREE char *millionths = xasprintf("%.*sM", (int)digits, text);

		budget->kind = BUDGET_PERCENT;
		parsed = parse_bytes(millionths, &amount);
	} else {
		bool is_count = metrics[budget->metric].unit == UNIT_COUNT;
		bool is_fraction = strchr(text, '.') && !strpbrk(text, "kKmMgGtT"); /* "1.000" may mean a thousand */

		parsed = parse_bytes(text, &amount) && !is_fraction && !(is_count && strpbrk(text, "bBiI"));
	}
	budget->amount = parsed ? (int64_t)amount : 0;
	return parsed;
}

bool budget_parse(const char *text, struct budget *budget)
{
	size_t length = strcspn(text, "= ");
	const char *limit = text + length + strspn(text + length, " ");
	enum metric metric;

	if (*limit != '=' || !metric_parse(text, length, &metric))
		return false;
	limit += 1 + strspn(limit + 1, " ");
	*budget = (struct budget){ text, metric, *limit == '+' ? BUDGET_INCREASE : BUDGET_ABSOLUTE, 0 };
	return parse_amount(limit + (*limit == '+'), budget);
}

static int64_t judged_cost(const struct budget *budget, const struct costs *costs, const struct costs *before)
{
	return wrapping_sum(costs->metric[budget->metric],
	                    budget->kind == BUDGET_ABSOLUTE ? before->metric[budget->metric] : 0);
}

static void find_culprits(struct budget_result *result, const struct budget *budget, const struct report *report)
{
	struct top top = { .limit = BUDGET_CULPRITS };

	vec_for(site, &report->sites)
		top_offer(&top, (*site)->id, MAX(judged_cost(budget, &(*site)->costs, &(*site)->before), 0), 0);

	AUTO_FREE ranking best = top_finish(&top);

	vec_for(id, &best) {
		const struct site *site = report->sites.items[*id];

		result->culprits[result->culprit_count++] =
			(struct culprit){ site, judged_cost(budget, &site->costs, &site->before) };
	}
}

/* Whether a peak that a tally hides, on either side, could change the verdict. */
static bool peak_range_holds_limit(const struct budget *budget, const struct report *report,
                                   const struct budget_result *result)
{
	int64_t above = report->ledger->unseen_peak_bytes;
	int64_t below = budget->kind == BUDGET_ABSOLUTE
	                        ? 0
	                        : report->baseline.ledgers[report->options.ledger].unseen_peak_bytes;

	return wrapping_sum(result->value, -below) <= result->limit &&
	       result->limit < wrapping_sum(result->value, above);
}

struct budget_result budget_judge(const struct budget *budget, const struct report *report)
{
	const struct variances *variances =
		budget->kind == BUDGET_ABSOLUTE ? &report->ledger->variances : &report->variances;
	struct budget_result result = {
		.verdict = report->complete && report_knows(report, budget->metric) &&
		                           !report_is_partial(report, budget->metric)
		                   ? VERDICT_MET
		                   : VERDICT_UNPROVEN,
		.unknown_because = report_why_unknown(report, budget->metric),
		.misses_unchecked = report_is_partial(report, budget->metric),
		.value = judged_cost(budget, &report->totals, &report->totals_before),
		.limit = budget->amount,
		.error = report_error(variances->metric[budget->metric]),
	};

	if (budget->kind == BUDGET_PERCENT) {
		long double allowed =
			(long double)report->totals_before.metric[budget->metric] * budget->amount / HUNDRED_PERCENT;

		result.limit = allowed >= INT64_MAX ? INT64_MAX : allowed > 0 ? (int64_t)allowed : 0;
	}
	result.is_within_peak_range = budget->metric == METRIC_PEAK && peak_range_holds_limit(budget, report, &result);
	if (result.is_within_peak_range) {
		result.verdict = VERDICT_UNPROVEN;
	} else if (result.value > result.limit && !result.unknown_because) {
		result.verdict = VERDICT_EXCEEDED;
		find_culprits(&result, budget, report);
	}
	result.misses_processes = result.verdict == VERDICT_MET && report->untraced.count > 0;
	return result;
}

static struct short_text format_signed(enum metric metric, int64_t value, bool is_change)
{
	struct short_text out;

	snprintf(out.text, sizeof(out.text), "%s%.30s", is_change && value > 0 ? "+" : "",
	         format_metric(metric, value).text);
	return out;
}

char *budget_describe(const struct budget *budget, const struct budget_result *result)
{
	bool is_change = budget->kind != BUDGET_ABSOLUTE;
	struct short_text value = format_signed(budget->metric, result->value, is_change);
	struct short_text limit = format_signed(budget->metric, result->limit, is_change);
	char margin[64] = "";

	if (result->unknown_because)
		return xasprintf("%s is %s", metrics[budget->metric].name, result->unknown_because);
	/* Rounded sizes can look equal where the budget is exceeded by a few bytes. */
	if (result->value != result->limit && strcmp(value.text, limit.text) == 0) {
		value = format_signed(METRIC_ALLOCATIONS, result->value, is_change);
		limit = format_signed(METRIC_ALLOCATIONS, result->limit, is_change);
	}
	if (result->is_within_peak_range)
		return xasprintf("%s %s about %s, which these filters cannot tell from the limit of %s; record with "
		                 "--exact-order",
		                 metrics[budget->metric].name, is_change ? "changed by" : "is", value.text, limit.text);
	if (result->error > 0)
		snprintf(margin, sizeof(margin), " (estimated, +/-%s)",
		         format_metric(budget->metric, result->error).text);
	return xasprintf(
		"%s %s %s%s, %s the limit of %s%s", metrics[budget->metric].name, is_change ? "changed by" : "is",
		value.text, margin, result->verdict == VERDICT_EXCEEDED ? "over" : "within", limit.text,
		result->verdict == VERDICT_UNPROVEN ? (result->misses_unchecked ? ", but not every process was checked"
	                                                                        : ", but a trace is incomplete")
		: result->misses_processes          ? UNTRACED_CAVEAT
						    : "");
}

void budgets_add_findings(struct report *report)
{
	vec_for(budget, &report->options.budgets) {
		struct budget_result result = budget_judge(budget, report);
		AUTO_FREE char *description = budget_describe(budget, &result);
		const struct culprit *first = result.culprit_count ? result.culprits : NULL;

		if (first)
			finding_add_at(report, FOUND_BUDGET, first->site,
			               "%s has the largest part, %s, of the exceeded budget %s: %s.",
			               report_site_words(report, first->site),
			               format_signed(budget->metric, first->cost, budget->kind != BUDGET_ABSOLUTE).text,
			               budget->text, description);
		else if (result.verdict == VERDICT_EXCEEDED)
			finding_add(report, FOUND_BUDGET, "The budget %s is exceeded: %s.", budget->text, description);
	}
}
