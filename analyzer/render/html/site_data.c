/* The table of sites, with their largest call paths. */
#include "analyzer/model/holders.h"
#include "analyzer/render/html/page_data.h"

enum { SITES_PER_METRIC = 600, AMPLE_FRAMES = 120000, AMPLE_PATHS = 6, INNER_FRAMES = 64 };

struct path_limits {
	size_t paths_per_metric, callers;
};

/* The sites that come first get ample room, until they have used AMPLE_FRAMES. */
static const struct path_limits ample = { AMPLE_PATHS, 100 }, sparing = { 1, 16 };

struct site_writer {
	struct page_data *page;
	size_t frames_written, paths_written, paths_in_all, paths_cut;
};

/* Takes the costs in turn, so that each one's largest sites come early. */
static void choose_sites(struct page_data *page)
{
	const struct report *report = page->report;
	size_t limit = page_limit(page, SITES_PER_METRIC), left_out = 0;
	ranking rankings[METRIC_COUNT + 1];

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		rankings[metric] = report_top_sites(report, metric, limit);
	rankings[METRIC_COUNT] = report_growing_sites(report, limit);
	for (size_t rank = 0; rank < limit; rank++)
		for (size_t i = 0; i < LENGTH(rankings); i++)
			if (rank < rankings[i].count)
				page_site(page, report->sites.items[rankings[i].items[rank]]);
	for (size_t i = 0; i < LENGTH(rankings); i++)
		vec_free(&rankings[i]);

	vec_for(site, &report->sites)
		left_out += idmap_get(&page->site_numbers, (*site)->id) == 0 && has_any_metric(&(*site)->costs);
	if (left_out > 0)
		page_say_merged(page, "The table has the %s largest sites of each cost, and leaves out %s others.",
		                format_count(limit).text, format_count(left_out).text);
}

/* The number of frames between the allocator and the site. */
static size_t depth_of_site(const struct report *report, const struct site *site, uint32_t stack)
{
	struct frame_walk walk = report_walk(report, stack);
	struct display_frame frame;

	for (size_t depth = 0; frame_walk_next(&walk, &frame); depth++)
		if (frame.function_id == site->where.function_id)
			return depth;
	return 0;
}

static void write_path(struct site_writer *writer, const struct site *site, uint32_t row, size_t callers)
{
	struct page_data *page = writer->page;
	const struct report *report = page->report;
	size_t site_depth = depth_of_site(report, site, report->rows[row].stack), depth = 0;
	size_t first = site_depth - MIN(site_depth, INNER_FRAMES), end = site_depth + 1 + callers;
	struct frame_walk walk = report_walk(report, report->rows[row].stack);
	struct display_frame frame;

	json_begin_object(&page->json, NULL);
	page_cost_members(page, &report->rows[row].costs, report->rows_before ? &report->rows_before[row] : NULL,
	                  report->row_variances ? &report->row_variances[row] : NULL);
	json_begin_array(&page->json, "frames");
	for (; frame_walk_next(&walk, &frame); depth++)
		if (depth >= first && depth < end)
			json_uint(&page->json, NULL, page_frame(page, &frame));
	json_end_array(&page->json);
	json_uint(&page->json, "siteDepth", site_depth - first);
	if (depth > end)
		json_uint(&page->json, "moreCallers", depth - end);
	json_end_object(&page->json);

	writer->frames_written += MIN(depth, end) - first;
	writer->paths_cut += first > 0 || depth > end;
	writer->paths_written++;
}

/* In a diff, paths that did not change are not counted. */
static size_t count_paths(const struct report *report, const struct site *site)
{
	size_t count = 0;

	for (uint32_t i = 0; i < site->row_count; i++)
		count += has_any_metric(&report->rows[site->rows[i]].costs);
	return count;
}

static void write_paths(struct site_writer *writer, const struct site *site)
{
	struct page_data *page = writer->page;
	const struct path_limits *limits = writer->frames_written < page_limit(page, AMPLE_FRAMES) ? &ample : &sparing;
	size_t count = count_paths(page->report, site);
	size_t per_metric = count <= limits->paths_per_metric * METRIC_COUNT ? count : limits->paths_per_metric;
	AUTO_IDMAP written = { 0 };

	writer->paths_in_all += count;
	json_uint(&page->json, "pathCount", count);
	json_begin_array(&page->json, "paths");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		AUTO_FREE ranking rows = report_top_rows(page->report, site, metric, per_metric);

		vec_for(row, &rows) {
			if (idmap_get(&written, *row) == 0)
				write_path(writer, site, *row, limits->callers);
			idmap_put(&written, *row, 1);
		}
	}
	json_end_array(&page->json);
}

static void write_site(struct site_writer *writer, const struct site *site)
{
	struct page_data *page = writer->page;
	const struct holder *holder = report_holder(page->report, site);

	json_begin_object(&page->json, NULL);
	json_uint(&page->json, "frame", page_frame(page, &site->where));
	page_cost_members(page, &site->costs, &site->before, &site->variances);
	if (holder)
		page_string(page, "holder", holder_words(page->report, holder, LIMIT_HOLDER_PATH));
	json_int(&page->json, "growth", site->growth_bytes_per_s);
	if (site->change != SITE_KEPT)
		json_string(&page->json, "change", site_change_names[site->change]);
	write_paths(writer, site);
	json_end_object(&page->json);
}

void page_write_sites(struct page_data *page)
{
	struct site_writer writer = { .page = page };

	choose_sites(page);
	json_begin_array(&page->json, "sites");
	vec_for(site, &page->sites)
		write_site(&writer, *site);
	json_end_array(&page->json);
	if (writer.paths_written < writer.paths_in_all)
		page_say_merged(page,
		                "The sites open to their largest call paths: %s of %s. Their costs count all paths.",
		                format_count(writer.paths_written).text, format_count(writer.paths_in_all).text);
	if (writer.paths_cut > 0)
		page_say_merged(page, "Call paths that lack the frames furthest from their site: %s.",
		                format_count(writer.paths_cut).text);
}
