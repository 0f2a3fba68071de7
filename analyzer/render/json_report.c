/* The JSON report. Scripts depend on its keys: add to them, but never rename or remove one. */
#include "analyzer/model/breakdown.h"
#include "analyzer/model/kernel.h"
#include "analyzer/render/json_site.h"
#include "analyzer/render/layout.h"
#include "analyzer/sections/resident.h"
#include "analyzer/sections/tunables.h"

enum { SCHEMA = 1 };

static void put_run(struct json *json, const struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog, *before = &report->baseline.catalog;

	json_int(json, "schema", SCHEMA);
	json_string(json, "command", catalog_text(catalog, catalog->command));
	json_string(json, "ledger", report->options.ledger == LEDGER_HEAP ? "heap" : "mapped");
	json_bool(json, "diff", report->is_diff);
	json_bool(json, "complete", report->complete);
	json_uint(json, "lost_events", catalog->lost_events + before->lost_events);
	json_uint(json, "missed_frees", catalog->missed_frees + before->missed_frees);
	json_bool(json, "windowed", catalog->windowed || before->windowed);
	json_uint(json, "sample_bytes", report->sample_bytes);
	if (report->sampled)
		json_int(json, "confidence_percent", REPORT_CONFIDENCE_PERCENT);
	json_number(json, "duration_s", (double)report->profile.duration_ms / 1000);
	json_number(json, "peak_at_s", (double)report->ledger->peak_at_ms / 1000);
	json_begin_array(json, "findings");
	vec_for(finding, &report->findings) {
		json_begin_line(json, NULL);
		json_string(json, "level", finding_level_name(finding->level));
		json_string(json, "text", finding->text);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_owners(struct json *json, const struct report *report, bool threads)
{
	owner_list owners = threads ? report_threads(report) : report_processes(report);

	json_begin_array(json, threads ? "threads" : "processes");
	vec_for(owner, &owners) {
		json_begin_line(json, NULL);
		json_uint(json, "pid", owner->process->pid);
		json_uint(json, threads ? "tid" : "parent_pid", threads ? owner->tid : owner->process->parent_pid);
		json_string(json, threads ? "name" : "command", owner->name);
		if (!threads)
			json_string(json, "ended", process_ending_text(owner->process).text);
		json_cost_members(json, report, &owner->costs, NULL);
		json_end_object(json);
	}
	json_end_array(json);
	vec_free(&owners);
}

static void put_totals(struct json *json, const struct report *report)
{
	json_begin_object(json, "totals");
	json_cost_members(json, report, &report->totals, &report->variances);
	json_int(json, "leaked_allocations", report->totals.leaked_allocations);
	json_int(json, "allocated_bytes", report->totals.allocated_bytes);
	json_int(json, "suppressed_bytes", report->suppressed_bytes);
	json_int(json, "peak_rss_bytes", report->peak_rss_bytes);
	json_end_object(json);
	if (report->is_diff) {
		json_begin_line(json, "baseline");
		json_string(json, "command", catalog_text(&report->baseline.catalog, report->baseline.catalog.command));
		json_cost_members(json, report, &report->totals_before, NULL);
		json_end_object(json);
	}
}

/* Frees the ranking. */
static void put_section(struct json *json, const struct report *report, const struct layout *layout, const char *key,
                        ranking sites, enum metric stack_order)
{
	json_begin_array(json, key);
	vec_for(id, &sites) {
		json_begin_object(json, NULL);
		json_site_members(json, report, report->sites.items[*id], stack_order, layout->path_limit);
		json_end_object(json);
	}
	json_end_array(json);
	vec_free(&sites);
}

static void put_sections(struct json *json, const struct report *report, const struct layout *layout)
{
	json_begin_object(json, "sections");
	for (int section = 0; section < METRIC_COUNT; section++) {
		enum metric metric = metrics_in_report_order[section];

		put_section(json, report, layout, metrics[metric].name,
		            report_top_sites(report, metric, layout->site_limit), metric);
	}
	put_section(json, report, layout, "growing", report_growing_sites(report, layout->site_limit), METRIC_PEAK);
	json_end_object(json);
	json_begin_line(json, "site_counts");
	for (int metric = 0; metric < METRIC_COUNT; metric++) {
		size_t count = 0;

		vec_for(site, &report->sites)
			count += (*site)->costs.metric[metric] != 0;
		json_uint(json, metrics[metric].name, count);
	}
	json_end_object(json);
}

static void put_suppressions(struct json *json, const struct report *report)
{
	json_begin_array(json, "suppressions");
	vec_for(use, &report->suppressions) {
		json_begin_line(json, NULL);
		json_string(json, "pattern", use->pattern);
		json_string(json, "origin", use->origin);
		json_int(json, "matches", use->stacks);
		json_int(json, "leaked_bytes", use->bytes);
		json_int(json, "leaked_allocations", use->allocations);
		json_end_object(json);
	}
	json_end_array(json);
}

static void put_histogram(struct json *json, const struct report *report, bool sizes)
{
	bucket_list buckets = sizes ? report_sizes(report) : report_lifetimes(report);

	json_begin_array(json, sizes ? "sizes" : "lifetimes");
	vec_for(bucket, &buckets) {
		json_begin_line(json, NULL);
		json_uint(json, sizes ? "min_bytes" : "min_ms", bucket->from);
		json_uint(json, sizes ? "max_bytes" : "max_ms", bucket->to);
		json_int(json, "allocations", bucket->count);
		if (sizes)
			json_int(json, "allocated_bytes", bucket->bytes);
		json_end_object(json);
	}
	json_end_array(json);
	vec_free(&buckets);
}

static void put_kernel_figures(struct json *json, const struct kernel_figures *figures)
{
	for (int call = 0; call < KERNEL_CALL_COUNT; call++)
		json_int(json, kernel_call_names[call], figures->calls[call]);
	json_int(json, "mapped_bytes", figures->bytes[KERNEL_MMAP]);
	json_begin_line(json, "bytes");
	for (int call = 0; call < KERNEL_CALL_COUNT; call++)
		json_int(json, kernel_call_names[call], figures->bytes[call]);
	json_end_object(json);
}

static void put_kernel(struct json *json, const struct report *report, const struct layout *layout)
{
	struct kernel_summary kernel;

	kernel_summarise(&kernel, report);
	json_begin_object(json, "kernel");
	json_string(json, "unknown_because", kernel.unknown_because);
	json_string(json, "partial_because", kernel.partial_because);
	put_kernel_figures(json, &kernel.totals);
	json_number(json, "user_space_percent", kernel.user_space_share * 100);
	json_begin_array(json, "sites");
	for (size_t i = 0; i < MIN(kernel.sites.count, layout->site_limit); i++) {
		json_begin_object(json, NULL);
		put_kernel_figures(json, &kernel.sites.items[i].figures);
		json_site_members(json, report, kernel.sites.items[i].site, METRIC_ALLOCATIONS, layout->path_limit);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
	kernel_summary_destroy(&kernel);
}

static void put_budget(struct json *json, const struct report *report, const struct budget *budget)
{
	struct budget_result result = budget_judge(budget, report);

	json_begin_object(json, NULL);
	json_string(json, "budget", budget->text);
	json_string(json, "metric", metrics[budget->metric].name);
	json_string(json, "verdict", verdict_names[result.verdict]);
	json_begin_array(json, "untraced");
	vec_for(sentence, &report->untraced)
		json_string(json, NULL, *sentence);
	json_end_array(json);
	json_int(json, "limit", result.limit);
	json_int(json, "value", result.value);
	json_begin_array(json, "sites");
	for (size_t i = 0; i < result.culprit_count; i++) {
		json_begin_line(json, NULL);
		json_frame_members(json, &result.culprits[i].site->where);
		json_int(json, "value", result.culprits[i].cost);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void write_json_report(FILE *out, const struct report *report, const struct layout *layout)
{
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	put_run(&json, report);
	put_owners(&json, report, false);
	put_totals(&json, report);
	json_begin_array(&json, "budgets");
	vec_for(budget, &layout->budgets)
		put_budget(&json, report, budget);
	json_end_array(&json);
	put_sections(&json, report, layout);
	put_suppressions(&json, report);
	if (layout->threads)
		put_owners(&json, report, true);
	if (layout->histograms) {
		put_histogram(&json, report, true);
		put_histogram(&json, report, false);
	}
	if (layout->kernel)
		put_kernel(&json, report, layout);
	if (layout->resident)
		resident_print_json(&json, report, layout->site_limit, layout->path_limit);
	if (layout->tunables)
		tunables_json(&json, report);
	json_end_object(&json);
}
