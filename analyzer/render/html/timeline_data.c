/* The charts over time. */
#include "analyzer/render/html/page_data.h"
#include "analyzer/views/chart.h"

enum { CHART_SITES = 8 /* as many as page/style.css has colours */, LISTED_MARKS = 200 };

static void write_chart(struct page_data *page, const char *key, enum chart_kind kind)
{
	struct json *json = &page->json;
	struct chart chart;

	chart_build(&chart, page->report, kind, CHART_SITES);
	json_begin_object(json, key);
	json_begin_array(json, "points");
	vec_for(point, &chart.points) {
		const int64_t packed[] = { point->time_ms, point->total, point->highest, point->rss, point->baseline };

		page_numbers(page, NULL, packed, LENGTH(packed));
	}
	json_end_array(json);
	json_begin_array(json, "bands");
	vec_for(band, &chart.bands) {
		json_begin_object(json, NULL);
		if (band->site)
			json_uint(json, "site", page_site(page, band->site));
		page_numbers(page, "values", band->values, chart.points.count);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
	chart_destroy(&chart);
}

static void write_marks(struct page_data *page)
{
	const struct catalog *catalog = &page->report->profile.catalog;
	size_t count = page_listed(page, catalog->marks.count, LISTED_MARKS, "marks", "Over time");

	json_begin_array(&page->json, "marks");
	for (size_t i = 0; i < count; i++) {
		json_begin_object(&page->json, NULL);
		page_string(page, "name", catalog_text(catalog, catalog->marks.items[i].name));
		json_uint(&page->json, "timeMs", catalog->marks.items[i].time_ms);
		json_end_object(&page->json);
	}
	json_end_array(&page->json);
}

void page_write_timeline(struct page_data *page)
{
	json_begin_object(&page->json, "timeline");
	write_chart(page, "live", CHART_CONSUMED);
	write_chart(page, "allocations", CHART_ALLOCATIONS);
	write_chart(page, "temporary", CHART_TEMPORARY);
	write_marks(page);
	json_end_object(&page->json);
}
