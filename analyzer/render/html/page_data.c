#include "analyzer/render/html/page_data.h"

#include "common/base/error.h"
#include "common/base/escape.h"

enum { NAME_BYTES = 600, SENTENCE_BYTES = 2000 };

void page_data_destroy(struct page_data *page)
{
	vec_for(sentence, &page->merged)
		free(*sentence);
	vec_free(&page->merged);
	vec_free(&page->sites);
	vec_free(&page->frames);
	idmap_destroy(&page->site_numbers);
	idmap_destroy(&page->frame_numbers);
	names_destroy(&page->texts);
}

size_t page_limit(const struct page_data *page, size_t usual_limit)
{
	return MAX(usual_limit >> page->halvings, 1);
}

size_t page_listed(struct page_data *page, size_t count, size_t usual_limit, const char *items, const char *where)
{
	size_t listed = MIN(count, page_limit(page, usual_limit));

	if (listed < count)
		page_say_merged(page, "%s: only %s of the %s %s are listed.", where, format_count(listed).text,
		                format_count(count).text, items);
	return listed;
}

void page_say_merged(struct page_data *page, const char *format, ...)
{
	char sentence[SENTENCE_BYTES];

	FORMAT_ARGUMENTS(sentence, format);
	vec_push(&page->merged, xstrdup(sentence));
}

/* The caller frees it. */
static char *shown_text(struct page_data *page, const char *text, size_t max_bytes)
{
	size_t length = 0;

	while (text[length] && length < max_bytes)
		length += MAX(printable_length(text + length), 1);
	if (!text[length])
		return escape_text(text);

	AUTO_FREE char *start = xasprintf("%.*s\u2026", (int)length, text);
	char *shown = escape_text(start);

	page->shortened_text = true;
	return shown;
}

static name_id number_text(struct page_data *page, const char *text)
{
	AUTO_FREE char *shown = shown_text(page, text, NAME_BYTES);
	name_id id = names_intern(&page->texts, shown);

	return id;
}

uint32_t page_site(struct page_data *page, const struct site *site)
{
	const struct site **listed = vec_item_for(&page->sites, &page->site_numbers, site->id, site);

	return listed - page->sites.items;
}

uint32_t page_frame(struct page_data *page, const struct display_frame *frame)
{
	/* The catalog's texts are interned, so their addresses tell them apart. */
	const uint64_t identity[] = { frame->function_id, (uintptr_t)frame->file, (uintptr_t)frame->module, frame->line,
		                      frame->inlined };
	uint64_t key = hash_bytes(0, identity, sizeof(identity));
	uint32_t number = idmap_number(&page->frame_numbers, key);

	if (number > page->frames.count) {
		struct page_frame entry = { .function = frame->function_id,
			                    .line = frame->line,
			                    .is_user = frame->is_user,
			                    .inlined = frame->inlined };

		entry.brief = number_text(page, report_brief_name(page->report, frame->function_id));
		entry.name = number_text(page, report_short_name(page->report, frame->function_id));
		entry.file = number_text(page, frame->file);
		entry.module = number_text(page, frame->module);
		vec_push(&page->frames, entry);
	}
	return number - 1;
}

void page_string(struct page_data *page, const char *key, const char *text)
{
	AUTO_FREE char *shown = text ? shown_text(page, text, SENTENCE_BYTES) : NULL;

	json_string(&page->json, key, shown);
}

void page_numbers(struct page_data *page, const char *key, const int64_t *numbers, size_t count)
{
	json_begin_array(&page->json, key);
	for (size_t i = 0; i < count; i++)
		json_int(&page->json, NULL, numbers[i]);
	json_end_array(&page->json);
}

void page_cost_members(struct page_data *page, const struct costs *costs, const struct costs *before,
                       const struct variances *variances)
{
	page_numbers(page, "costs", costs->metric, METRIC_COUNT);
	if (before && page->report->is_diff)
		page_numbers(page, "before", before->metric, METRIC_COUNT);
	if (variances && page->report->sampled) {
		int64_t errors[METRIC_COUNT];

		for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
			errors[metric] = report_error(variances->metric[metric]);
		page_numbers(page, "errors", errors, METRIC_COUNT);
	}
}

void page_write_texts(struct page_data *page)
{
	struct json *json = &page->json;

	json_begin_array(json, "frames");
	vec_for(frame, &page->frames) {
		const int64_t packed[] = { frame->brief, frame->name,    frame->file,    frame->module,
			                   frame->line,  frame->is_user, frame->inlined, frame->function };

		page_numbers(page, NULL, packed, LENGTH(packed));
	}
	json_end_array(json);

	json_begin_array(json, "texts");
	for (name_id id = 0; id < names_count(&page->texts); id++)
		json_string(json, NULL, names_text(&page->texts, id));
	json_end_array(json);

	if (page->shortened_text)
		page_say_merged(page, "Very long names are cut short, and end in \u2026");
	json_begin_array(json, "merged");
	vec_for(sentence, &page->merged)
		json_string(json, NULL, *sentence);
	json_end_array(json);
}
