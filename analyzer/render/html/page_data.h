/* Writes the data that the page renders, as the JSON that page/data.js describes. */
#pragma once
#include "analyzer/sections/sections.h"
#include "analyzer/views/call_graph.h"
#include "common/base/json.h"

struct page_frame {
	name_id brief, name, file, module; /* in page_data.texts */
	name_id function;                  /* in the catalog; it tells apart names that are shortened alike */
	uint32_t line;
	bool is_user, inlined;
};

/* One attempt at writing it. Sites, frames and texts are numbered as they are met, and written after their users. */
struct page_data {
	struct json json;
	const struct report *report;
	const struct document *document;
	const struct call_graph *graph;
	unsigned halvings; /* of every limit, after attempts that came out too large */

	VEC(const struct site *) sites;
	VEC(struct page_frame) frames;
	struct idmap site_numbers, frame_numbers; /* 1 + an index */
	struct names texts;
	VEC(char *) merged; /* sentences that say what was left out */
	bool shortened_text;
};

void page_data_destroy(struct page_data *page);

/* The limit that applies to this attempt; at least 1. */
size_t page_limit(const struct page_data *page, size_t usual_limit);

/* How many of `count` items to list. If that is not all, the page says so. */
size_t page_listed(struct page_data *page, size_t count, size_t usual_limit, const char *items, const char *where);

void page_say_merged(struct page_data *page, const char *format, ...) PRINTF_LIKE(2);

uint32_t page_site(struct page_data *page, const struct site *site);
uint32_t page_frame(struct page_data *page, const struct display_frame *frame);

/* With what is not printable spelt as \xNN, as in the text report. NULL gives null. */
void page_string(struct page_data *page, const char *key, const char *text);
void page_numbers(struct page_data *page, const char *key, const int64_t *numbers, size_t count);

/* "costs"; and "before" in a diff and "errors" if sampled, unless they are NULL. */
void page_cost_members(struct page_data *page, const struct costs *costs, const struct costs *before,
                       const struct variances *variances);

/* Each adds members to the object that is open. */
void page_write_summary(struct page_data *page);
void page_write_timeline(struct page_data *page);
void page_write_flames(struct page_data *page);
void page_write_sections(struct page_data *page);
void page_write_sites(struct page_data *page); /* after all that name a site */
void page_write_texts(struct page_data *page); /* last */
