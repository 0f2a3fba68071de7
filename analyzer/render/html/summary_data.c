/* What ran, and the metrics that the interactive views offer. */
#include "analyzer/read/selection.h"
#include "analyzer/render/html/page_data.h"

enum { LISTED_TRACES = 16 };

static void write_facts(struct page_data *page)
{
	const struct report *report = page->report;
	struct cell rss = { CELL_BYTES, .value = report->peak_rss_bytes, .is_change = report->is_diff };
	struct json *json = &page->json;

	json_begin_object(json, "facts");
	json_string(json, "Duration", format_duration(report->profile.duration_ms).text);
	if (!report->is_diff)
		json_string(json, "Peak at", format_duration(report->ledger->peak_at_ms).text);
	if (rss.value != 0)
		json_string(json, "Peak RSS", format_cell(&rss).text);
	rss.value = report->peak_pss_bytes;
	if (report->knows_pss && report->profile.catalog.processes.count > 1)
		json_string(json, "Peak PSS", format_cell(&rss).text);
	if (report->suppressed_bytes != 0)
		json_string(json, "Suppressed", format_bytes(report->suppressed_bytes).text);
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (!report_knows(report, metric))
			json_string(json, metrics[metric].title, report_why_unknown(report, metric));
	json_end_object(json);
}

static void write_run(struct page_data *page)
{
	const struct report *report = page->report;
	const struct catalog *catalog = &report->profile.catalog;
	struct json *json = &page->json;
	AUTO_FREE char *filters = filter_as_flags(&report->options.request.filter);
	size_t traces =
		page_listed(page, report->options.traces.count, LISTED_TRACES, "traces that were added up", "Summary");

	json_begin_object(json, "run");
	json_string(json, "version", XTRACK_VERSION);
	page_string(page, "command", page->document->command);
	json_begin_array(json, "traces");
	for (size_t i = 0; i < traces; i++)
		page_string(page, NULL, report->options.traces.items[i]);
	json_end_array(json);
	page_string(page, "baseline", report->options.baseline);
	page_string(page, "filters", filters);
	json_uint(json, "startedUnixMs", catalog->started_unix_ms);
	write_facts(page);
	json_int(json, "confidencePercent", REPORT_CONFIDENCE_PERCENT);
	json_bool(json, "isDiff", report->is_diff);
	json_bool(json, "isMapped", report->options.ledger == LEDGER_MAPPED);
	json_bool(json, "complete", report->complete);
	json_bool(json, "sampled", report->sampled);
	json_bool(json, "windowed", catalog->windowed || report->baseline.catalog.windowed);
	json_end_object(json);
}

static void write_metrics(struct page_data *page)
{
	struct json *json = &page->json;

	json_begin_array(json, "metrics");
	for (int i = 0; i < METRIC_COUNT; i++) {
		enum metric metric = metrics_in_column_order[i];

		json_begin_object(json, NULL);
		json_uint(json, "index", metric);
		json_string(json, "name", metrics[metric].name);
		json_string(json, "title", metrics[metric].title);
		json_string(json, "meaning", metrics[metric].meaning);
		json_bool(json, "isBytes", metrics[metric].unit == UNIT_BYTES);
		json_bool(json, "isKnown", report_knows(page->report, metric));
		json_end_object(json);
	}
	json_end_array(json);
}

void page_write_summary(struct page_data *page)
{
	write_run(page);
	write_metrics(page);
	json_begin_object(&page->json, "totals");
	page_cost_members(page, &page->report->totals, &page->report->totals_before, NULL);
	json_end_object(&page->json);
}
