/* What ran, the totals, the findings and the sites to look at first. */
#include "analyzer/render/html/page_data.h"

enum { TOP_SITES = 5, GROWING_SITES = 5, LISTED_TRACES = 16, LISTED_FINDINGS = 100 };

static void write_flag(struct page_data *page, const char *flag, const char *value)
{
	if (!value)
		return;

	char *words = xasprintf("%s %s", flag, value);

	page_string(page, NULL, words);
	free(words);
}

static void write_bound(struct page_data *page, const char *flag, const struct time_bound *bound)
{
	struct short_text time = format_duration(bound->ms);

	if (bound->set)
		write_flag(page, flag, bound->mark ? bound->mark : time.text);
}

static void write_filters(struct page_data *page, const struct filter *filter)
{
	json_begin_array(&page->json, "filters");
	write_flag(page, "--process", filter->process);
	write_flag(page, "--thread", filter->thread);
	write_flag(page, "--filter-bt-function", filter->function);
	write_bound(page, "--from", &filter->from);
	write_bound(page, "--to", &filter->to);
	if (filter->min_size > 0)
		write_flag(page, "--min-size", format_bytes(filter->min_size).text);
	if (filter->has_max_size)
		write_flag(page, "--max-size", format_bytes(filter->max_size).text);
	json_end_array(&page->json);
}

static void write_run(struct page_data *page)
{
	const struct report *report = page->report;
	const struct catalog *catalog = &report->profile.catalog;
	struct json *json = &page->json;
	size_t traces = page_listed(page, report->options.traces.count, LISTED_TRACES, "traces that were added up");

	json_begin_object(json, "run");
	json_string(json, "version", XTRACK_VERSION);
	page_string(page, "command", catalog_text(catalog, catalog->command));
	json_begin_array(json, "traces");
	for (size_t i = 0; i < traces; i++)
		page_string(page, NULL, report->options.traces.items[i]);
	json_end_array(json);
	page_string(page, "baseline", report->options.baseline);
	write_filters(page, &report->options.request.filter);
	json_uint(json, "startedUnixMs", catalog->started_unix_ms);
	json_uint(json, "durationMs", report->profile.duration_ms);
	json_bool(json, "isDiff", report->is_diff);
	json_bool(json, "isMapped", report->options.ledger == LEDGER_MAPPED);
	json_bool(json, "complete", report->complete);
	json_bool(json, "sampled", report->sampled);
	json_bool(json, "windowed", catalog->windowed || report->baseline.catalog.windowed);
	json_end_object(json);
}

static void write_totals(struct page_data *page)
{
	const struct report *report = page->report;
	struct json *json = &page->json;

	json_begin_object(json, "totals");
	page_cost_members(page, &report->totals, &report->totals_before, &report->variances);
	json_int(json, "confidencePercent", REPORT_CONFIDENCE_PERCENT);
	json_uint(json, "peakAtMs", report->ledger->peak_at_ms);
	json_int(json, "leakedAllocations", report->totals.leaked_allocations);
	json_int(json, "allocatedBytes", report->totals.allocated_bytes);
	json_int(json, "suppressedBytes", report->suppressed_bytes);
	json_int(json, "peakRssBytes", report->peak_rss_bytes);
	json_end_object(json);
}

static void write_findings(struct page_data *page)
{
	static const char *const levels[] = {
		[FINDING_INCOMPLETE] = "incomplete",
		[FINDING_WARNING] = "warning",
		[FINDING_NOTE] = "note",
		[FINDING_HINT] = "hint",
	};
	const struct finding *findings = page->report->findings.items;
	size_t count = page_listed(page, page->report->findings.count, LISTED_FINDINGS, "findings");

	json_begin_array(&page->json, "findings");
	for (size_t i = 0; i < count; i++) {
		json_begin_object(&page->json, NULL);
		json_string(&page->json, "level", levels[findings[i].level]);
		page_string(page, "text", findings[i].text);
		json_end_object(&page->json);
	}
	json_end_array(&page->json);
}

static void write_growing(struct page_data *page)
{
	const struct report *report = page->report;
	ranking growing = report_growing_sites(report, GROWING_SITES);
	size_t points;
	int64_t *live_bytes = report_live_bytes(report, &growing, &points);

	json_begin_array(&page->json, "growing");
	vec_for(id, &growing) {
		json_begin_object(&page->json, NULL);
		json_uint(&page->json, "site", page_site(page, report->sites.items[*id]));
		page_numbers(page, "liveBytes", live_bytes + (id - growing.items) * points, points);
		json_end_object(&page->json);
	}
	json_end_array(&page->json);
	vec_free(&growing);
	free(live_bytes);
}

static void write_top_sites(struct page_data *page)
{
	json_begin_array(&page->json, "topSites");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		ranking top = report_top_sites(page->report, metric, TOP_SITES);

		json_begin_array(&page->json, NULL);
		vec_for(id, &top)
			json_uint(&page->json, NULL, page_site(page, page->report->sites.items[*id]));
		json_end_array(&page->json);
		vec_free(&top);
	}
	json_end_array(&page->json);
}

void page_write_summary(struct page_data *page)
{
	write_run(page);
	write_totals(page);
	write_findings(page);
	write_growing(page);
	write_top_sites(page);
}
