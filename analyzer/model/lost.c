/* Gives the ledgers the blocks that the leak checks found lost, and says which processes were not checked. */
#include "analyzer/model/internals.h"

enum { MAX_FINDINGS = 3 };

/* One side of a report. */
struct coverage {
	const struct leak_check **checks;
	size_t checked, unchecked;
	enum process_id first_unchecked;
};

static bool is_done(const struct leak_check *check)
{
	return check && check->outcome == LEAK_CHECK_DONE;
}

/* A program that calls exec gives up its heap, and no one would call that a leak. */
static struct coverage coverage_of(const struct report *report, const struct profile *profile)
{
	const struct catalog *catalog = &profile->catalog;
	struct coverage coverage = { .checks = report_table(report, catalog->processes.count + 1, sizeof(void *)) };

	vec_for(check, &catalog->leaks.checks)
		if (is_done(check) || !is_done(coverage.checks[check->process]))
			coverage.checks[check->process] = check;
	for (enum process_id id = 0; id < catalog->processes.count; id++) {
		if (!profile->selected_processes.items[id])
			continue;
		if (is_done(coverage.checks[id]))
			coverage.checked++;
		else if (catalog->processes.items[id].ending != ENDED_EXEC && coverage.unchecked++ == 0)
			coverage.first_unchecked = id;
	}
	return coverage;
}

/* A clause. NULL for a trace that has no checks because nothing could have made them. */
static const char *why_unchecked(const struct report *report, const struct profile *profile,
                                 const struct coverage *coverage)
{
	if (coverage->unchecked == 0 || profile->from_heaptrack || profile->catalog.sample_bytes || profile->ends_early)
		return NULL;

	const struct leak_check *check = coverage->checks[coverage->first_unchecked];
	enum ending ending = profile->catalog.processes.items[coverage->first_unchecked].ending;

	if (check && check->outcome == LEAK_CHECK_TURNED_OFF)
		return "--no-leak-check was given";
	if (check)
		return report_format(report, "%s%s", catalog_text(&profile->catalog, check->reason),
		                     check->outcome == LEAK_CHECK_TOO_COSTLY ? ". --leak-check does it anyway" : "");
	if (ending == ENDED_SIGNAL)
		return "it was ended by a signal. --leak-check=TIME checks while it runs";
	if (ending == ENDED_DETACHED)
		return "it ran on. --leak-check pauses it for a check";
	return NULL;
}

static int is_row_of_stack(const void *stack, const void *row)
{
	return COMPARE(*(const enum stack_id *)stack, ((const struct stack_costs *)row)->stack);
}

/* A stack that leaks nothing any more has been suppressed. */
static void add_lost_row(struct profile *profile, const struct lost_row *lost)
{
	struct ledger *heap = &profile->ledgers[LEDGER_HEAP];
	struct stack_costs *row = heap->stacks.count ? bsearch(&lost->stack, heap->stacks.items, heap->stacks.count,
	                                                       sizeof(*row), is_row_of_stack)
	                                             : NULL;
	struct costs costs = { .lost_bytes = (int64_t)(lost->direct.bytes + lost->indirect.bytes),
		               .lost_allocations = (int64_t)(lost->direct.blocks + lost->indirect.blocks) };

	if (!row || row->costs.leaked_allocations == 0)
		return;
	costs_add(&row->costs, &costs, 1);
	costs_add(&heap->threads.items[lost->thread], &costs, 1);
	costs_add(&heap->processes.items[profile->catalog.threads.items[lost->thread].process], &costs, 1);
	costs_add(&heap->totals, &costs, 1);
}

static void add_lost_rows(struct profile *profile, const struct coverage *coverage)
{
	for (size_t id = 0; id < profile->catalog.processes.count; id++)
		for (size_t i = 0; is_done(coverage->checks[id]) && i < coverage->checks[id]->lost_count; i++)
			add_lost_row(profile, &profile->catalog.leaks.lost.items[coverage->checks[id]->first_lost + i]);
}

static const char *why_unknown(const struct report *report, const struct profile *profile,
                               const struct coverage *coverage)
{
	if (report->options.ledger != LEDGER_HEAP)
		return "not checked for mappings";
	if (profile->splits_lost_row)
		return "unknown under this filter on time";
	return coverage->checked == 0 ? "not checked" : NULL;
}

static const char *describe_unchecked(const struct report *report, const struct profile *profile,
                                      const struct coverage *coverage)
{
	const char *reason = why_unchecked(report, profile, coverage);
	const char *side = profile == &report->baseline ? "Baseline: " : "";

	if (coverage->unchecked == 0 || (!reason && coverage->checked == 0))
		return NULL;
	if (profile->catalog.processes.count == 1)
		return report_format(report, "%sThe program was not checked for lost blocks: %s.", side, reason);
	return report_format(
		report, "%sProcess %u%s not checked for lost blocks: %s.", side,
		profile->catalog.processes.items[coverage->first_unchecked].pid,
		coverage->unchecked > 1 ? report_format(report, " and %zu more were", coverage->unchecked - 1) : " was",
		reason ?: "the trace has no check");
}

void lost_measure(struct report *report)
{
	struct report_internals *internals = report->internals;
	struct coverage now = coverage_of(report, &report->profile), before = coverage_of(report, &report->baseline);

	internals->checks = now.checks;
	internals->why_lost_is_unknown = why_unknown(report, &report->profile, &now)
	                                         ?: report->is_diff ? why_unknown(report, &report->baseline, &before)
	                                                            : NULL;
	if (report->options.ledger == LEDGER_HEAP)
		internals->unchecked = describe_unchecked(report, &report->profile, &now)
		                               ?: describe_unchecked(report, &report->baseline, &before);
	if (!report_knows(report, METRIC_LOST))
		return;
	add_lost_rows(&report->profile, &now);
	add_lost_rows(&report->baseline, &before);
	/* Nothing lost in some processes is not nothing lost. */
	if (internals->unchecked && report->ledger->totals.lost_allocations == 0 &&
	    report->baseline.ledgers[LEDGER_HEAP].totals.lost_allocations == 0)
		internals->why_lost_is_unknown = "not checked in every process";
}

bool report_is_partial(const struct report *report, enum metric metric)
{
	return metric == METRIC_LOST && report->internals->unchecked;
}

bool report_knows_in(const struct report *report, enum metric metric, const struct process *process)
{
	const struct catalog *catalog = &report->profile.catalog;
	size_t id = ((uintptr_t)process - (uintptr_t)catalog->processes.items) / sizeof(*process);

	if (metric != METRIC_LOST || report->is_diff || id >= catalog->processes.count)
		return report_knows(report, metric);
	return report->options.ledger == LEDGER_HEAP && !report->profile.splits_lost_row && !report->sampled &&
	       is_done(report->internals->checks[id]);
}

static void add_site_finding(struct report *report, const struct site *site)
{
	const struct costs *costs = &site->costs;
	bool is_single = costs->lost_allocations == 1;

	finding_add_at(report, FOUND_LOST, site,
	               "%s lost %s%s in %s block%s: nothing points to %s. Free %s before the last pointer goes.",
	               report_site_words(report, site), format_bytes(costs->lost_bytes).text,
	               report->is_diff ? " more" : "", format_count(costs->lost_allocations).text, is_single ? "" : "s",
	               is_single ? "it" : "them", is_single ? "it" : "them");
}

/* The user should know of a long pause, and that a check before the end misses what came after it. */
static void mention_checks(struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog;
	const struct leak_check *early = NULL;
	uint64_t longest_us = 0;
	size_t count = 0;

	vec_for(check, &catalog->leaks.checks) {
		bool ran_on = !check->is_final || catalog->processes.items[check->process].ending == ENDED_DETACHED;

		if (!is_done(check) || !report->profile.selected_processes.items[check->process])
			continue;
		if (!check->is_final && check == report->internals->checks[check->process])
			early = check;
		count += ran_on;
		longest_us = MAX(longest_us, ran_on ? check->pause_us : 0);
	}
	if (count > 0)
		finding_add(report, FOUND_LEAK_CHECK, "%zu leak check%s paused the program for %s%.1fms.%s", count,
		            count > 1 ? "s" : "", count > 1 ? "at most " : "", (double)longest_us / 1000,
		            early ? report_format(report, " \"Lost\" is as of the last, at %s.",
		                                  format_duration(early->time_ms).text)
		                  : "");
}

void lost_add_findings(struct report *report)
{
	AUTO_FREE ranking sites = report_top_sites(report, METRIC_LOST, MAX_FINDINGS);

	vec_for(id, &sites)
		if (report->sites.items[*id]->costs.lost_bytes > 0)
			add_site_finding(report, report->sites.items[*id]);
	if (report->internals->unchecked)
		finding_add(report, FOUND_NOT_CHECKED, "%s", report->internals->unchecked);
	mention_checks(report);
}
