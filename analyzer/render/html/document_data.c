/* The document's sections, with every figure already formatted. page/document.js draws them. */
#include "analyzer/render/html/page_data.h"

enum { LISTED_BLOCKS = 200, LISTED_ROWS = 200 };

static const char *const tone_names[] = {
	[TONE_PLAIN] = "plain", [TONE_FAINT] = "faint", [TONE_FIGURE] = "notable",
	[TONE_GOOD] = "better", [TONE_BAD] = "worse",   [TONE_HINT] = "hint",
};

/* Only a site with costs is in the table of sites, and can be linked to. */
static void write_site(struct page_data *page, const struct site *site)
{
	json_uint(&page->json, "frame", page_frame(page, &site->where));
	if (site->row_count > 0)
		json_uint(&page->json, "site", page_site(page, site));
}

static void write_figure(struct page_data *page, const struct cell *cell)
{
	struct cell error = { cell->type, .value = cell->error };

	json_string(&page->json, "text", format_cell(cell).text);
	json_bool(&page->json, "isFigure", true);
	if (cell->error != 0)
		json_string(&page->json, "error", format_cell(&error).text);
	if (!cell->is_unknown && (cell->type == CELL_COUNT || cell->type == CELL_BYTES))
		json_int(&page->json, cell->type == CELL_BYTES ? "bytes" : "count", cell->value);
}

static void write_cell(struct page_data *page, const struct cell *cell)
{
	json_begin_object(&page->json, NULL);
	json_string(&page->json, "tone", tone_names[cell->tone]);
	if (cell_is_figure(cell)) {
		write_figure(page, cell);
	} else if (cell->type == CELL_TEXT || cell->type == CELL_NAME) {
		page_string(page, cell->type == CELL_NAME ? "name" : "text", cell->text);
	} else if (cell->type == CELL_SITE) {
		write_site(page, cell->site);
	} else if (cell->type == CELL_SERIES) {
		page_numbers(page, "series", cell->series, cell->length);
	} else if (cell->type == CELL_CALLERS || cell->type == CELL_STACK) {
		json_begin_array(&page->json, "frames");
		for (size_t i = 0; i < cell->length; i++)
			json_uint(&page->json, NULL, page_frame(page, &cell->frames[i]));
		json_end_array(&page->json);
	}
	json_end_object(&page->json);
}

static void write_rows(struct page_data *page, const struct table *table, const row_list *rows, const char *title)
{
	size_t count = page_listed(page, rows->count, LISTED_ROWS, "rows", title);

	json_begin_array(&page->json, "rows");
	for (size_t i = 0; i < count; i++) {
		const struct row *row = rows->items[i];

		json_begin_object(&page->json, NULL);
		json_begin_array(&page->json, "cells");
		for (size_t column = 0; column < table->columns.count; column++)
			if (table->columns.items[column].title)
				write_cell(page, &row->cells[column]);
		json_end_array(&page->json);
		page_string(page, "tag", row->tag);
		page_string(page, "detail",
		            row->note ? report_format(page->report, "%s; %s", row->detail, row->note) : row->detail);
		write_rows(page, table, &row->children, title);
		json_end_object(&page->json);
	}
	json_end_array(&page->json);
}

static void write_table(struct page_data *page, const struct table *table, const char *title)
{
	struct json *json = &page->json;

	json_string(json, "layout",
	            table->layout == LAYOUT_GRID       ? "grid"
	            : table->layout == LAYOUT_SENTENCE ? "cards"
	                                               : "entries");
	json_begin_array(json, "columns");
	vec_for(column, &table->columns) {
		if (!column->title)
			continue;
		json_begin_object(json, NULL);
		page_string(page, "title", column->title);
		json_bool(json, "isMain", column == &table->columns.items[table->figure_column]);
		json_bool(json, "isOptional", column->is_optional);
		json_end_object(json);
	}
	json_end_array(json);
	json_string(json, "metric", metrics[table->stack_order].name);
	page_string(page, "footer", table->rows.count > 0 ? table->footer : table->if_empty);
	write_rows(page, table, &table->rows, title);
}

static void write_block(struct page_data *page, const struct block *block, const char *title)
{
	json_begin_object(&page->json, NULL);
	if (block->table) {
		write_table(page, block->table, title);
	} else {
		json_string(&page->json, "tone", tone_names[block->paragraph.tone]);
		page_string(page, "label", block->paragraph.label);
		page_string(page, "code", block->paragraph.code);
		page_string(page, "text", block->paragraph.text);
		if (block->paragraph.finding && block->paragraph.finding->site &&
		    block->paragraph.finding->site->row_count > 0)
			json_uint(&page->json, "site", page_site(page, block->paragraph.finding->site));
	}
	json_end_object(&page->json);
}

static bool has_series(const struct table *table)
{
	for (size_t column = 0; table->rows.count > 0 && column < table->columns.count; column++)
		if (table->rows.items[0]->cells[column].type == CELL_SERIES)
			return true;
	return false;
}

/* Findings and trends join the summary, and bare rankings of sites stand side by side. */
static const char *place_on_page(const struct section *section)
{
	const struct block *first = &section->blocks.items[0];

	if (section_leads(section->type) || (first->table && has_series(first->table)))
		return "summary";
	return section->blocks.count == 1 && first->table && first->table->layout == LAYOUT_ENTRIES ? "rankings"
	                                                                                            : "body";
}

void page_write_sections(struct page_data *page)
{
	json_begin_array(&page->json, "sections");
	vec_for(section, &page->document->sections) {
		const struct section_type *type = section->type;
		size_t count = page_listed(page, section->blocks.count, LISTED_BLOCKS, "parts", type->title);

		if (count == 0)
			continue;
		json_begin_object(&page->json, NULL);
		json_string(&page->json, "key", type->key);
		json_string(&page->json, "title", type->title);
		json_string(&page->json, "flag", type->help && !type->is_default ? type->flag : NULL);
		json_string(&page->json, "exactHeading", section->heading != type->heading ? section->heading : NULL);
		json_string(&page->json, "place", place_on_page(section));
		json_begin_array(&page->json, "blocks");
		for (size_t i = 0; i < count; i++)
			write_block(page, &section->blocks.items[i], type->title);
		json_end_array(&page->json);
		json_end_object(&page->json);
	}
	json_end_array(&page->json);
}
