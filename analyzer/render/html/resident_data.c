/* Resident memory. */
#include "analyzer/render/html/page_data.h"
#include "analyzer/sections/resident.h"

enum { LISTED_PINNING_SITES = 10, LISTED_LIBRARIES = 10 };

static void write_moments(struct page_data *page, const struct resident_split *split, const char *side)
{
	static const char *const names[MOMENT_COUNT] = { [MOMENT_PEAK] = "Peak", [MOMENT_END] = "End" };
	struct json *json = &page->json;

	for (enum resident_moment moment = 0; split->process && moment < MOMENT_COUNT; moment++) {
		char *name = xasprintf("%s%s", names[moment], side);

		json_begin_object(json, NULL);
		json_string(json, "name", name);
		json_uint(json, "timeMs", split->at[moment]->time_ms);
		json_uint(json, "rssBytes", split->rss_bytes[moment]);
		page_numbers(page, "partBytes", (const int64_t *)split->at[moment]->part_bytes, PART_COUNT);
		json_end_object(json);
		free(name);
	}
}

static void write_split(struct page_data *page, const struct resident_section *section)
{
	struct json *json = &page->json;

	json_begin_array(json, "parts");
	for (enum resident_part part = 0; part < PART_COUNT; part++) {
		json_begin_object(json, NULL);
		json_string(json, "label", resident_part_names[part].label);
		json_string(json, "meaning", resident_part_names[part].meaning);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "moments");
	write_moments(page, &section->split, "");
	write_moments(page, &section->before, " of baseline");
	json_end_array(json);
}

static void write_holders(struct page_data *page, const struct resident_section *section)
{
	struct json *json = &page->json;
	size_t sites = page_listed(page, section->pinning.count, LISTED_PINNING_SITES, "sites that pin free heap");
	size_t libraries = page_listed(page, section->libraries.count, LISTED_LIBRARIES, "mapped files");

	json_begin_array(json, "pinning");
	for (size_t i = 0; i < sites; i++) {
		json_begin_object(json, NULL);
		json_uint(json, "site", page_site(page, section->pinning.items[i].site));
		json_uint(json, "bytes", section->pinning.items[i].pinned_bytes);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "libraries");
	for (size_t i = 0; i < libraries; i++) {
		json_begin_object(json, NULL);
		page_string(page, "path", section->libraries.items[i].path);
		page_numbers(page, "bytes", (const int64_t *)section->libraries.items[i].resident_bytes, MOMENT_COUNT);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_words(struct page_data *page, const struct resident_section *section)
{
	struct json *json = &page->json;

	page_string(page, "absence", section->absence);
	json_begin_array(json, "explanations");
	vec_for(text, &section->explanations)
		page_string(page, NULL, *text);
	json_end_array(json);
	json_begin_array(json, "advice");
	vec_for(advice, &section->advice) {
		json_begin_object(json, NULL);
		page_string(page, "setting", advice->setting);
		page_string(page, "text", advice->text);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "caveats");
	vec_for(text, &section->caveats)
		page_string(page, NULL, *text);
	json_end_array(json);
}

void page_write_resident(struct page_data *page)
{
	struct resident_section section;

	resident_section_build(&section, page->report);
	json_begin_object(&page->json, "resident");
	write_split(page, &section);
	write_holders(page, &section);
	write_words(page, &section);
	json_end_object(&page->json);
	resident_section_destroy(&section);
}
