#include "analyzer/sections/document.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/base/idmap.h"

static struct short_text format_value(const struct cell *cell)
{
	struct short_text out = { "" };

	if (cell->type == CELL_COUNT)
		return format_count(cell->value);
	if (cell->type == CELL_BYTES || cell->type == CELL_RATE)
		return format_bytes(cell->value);
	if (cell->type == CELL_DURATION)
		return format_duration((uint64_t)cell->value);
	if (cell->type == CELL_NUMBER)
		snprintf(out.text, sizeof(out.text), "%" PRId64, cell->value);
	else if (cell->type == CELL_SHARE && cell->base != 0)
		snprintf(out.text, sizeof(out.text), "%.1f%%", 100 * (double)cell->value / (double)cell->base);
	return out;
}

struct short_text format_cell(const struct cell *cell)
{
	struct short_text out = { "unknown" };

	if (!cell->is_unknown)
		snprintf(out.text, sizeof(out.text), "%s%s%.27s%s", cell->is_estimate ? "~" : "",
		         cell->is_change && cell->value > 0 ? "+" : "", format_value(cell).text,
		         cell->type == CELL_RATE ? "/s" : "");
	return out;
}

bool section_has_content(const struct section *section)
{
	vec_for(block, &section->blocks)
		if (!block->table || block->table->rows.count > 0)
			return true;
	return false;
}

bool column_has_figures(const struct table *table, size_t column)
{
	vec_for(row, &table->rows)
		if (cell_is_figure(&(*row)->cells[column]))
			return true;
	return column == table->figure_column;
}

static void destroy_rows(row_list *rows)
{
	vec_for(row, rows) {
		destroy_rows(&(*row)->children);
		free((*row)->cells);
		free(*row);
	}
	vec_free(rows);
}

void document_destroy(struct document *document)
{
	vec_for(section, &document->sections) {
		vec_for(block, &section->blocks) {
			if (!block->table)
				continue;
			destroy_rows(&block->table->rows);
			vec_free(&block->table->columns);
			free(block->table);
		}
		vec_free(&section->blocks);
		vec_free(&section->data);
	}
	vec_for(block, &document->owned)
		free(*block);
	vec_free(&document->sections);
	vec_free(&document->owned);
}

void *section_own(struct section *section, void *block)
{
	return vec_push(&section->document->owned, block);
}

static void add_block(struct section *section, struct block block)
{
	block.follows_gap = section->gap_is_due && section->blocks.count > 0;
	section->gap_is_due = false;
	vec_push(&section->blocks, block);
}

void add_paragraph(struct section *section, struct paragraph paragraph)
{
	assert(paragraph.text && (!paragraph.is_verdict || (paragraph.label && paragraph.code)));
	add_block(section, (struct block){ .paragraph = paragraph });
}

void add_gap(struct section *section)
{
	section->gap_is_due = true;
}

struct table *add_table(struct section *section, enum table_layout layout, const char *key)
{
	struct table *table = xcalloc(1, sizeof(*table));

	*table = (struct table){ .layout = layout, .key = key, .figure_column = 1 };
	add_block(section, (struct block){ .table = table });
	return table;
}

struct column *add_column(struct table *table, const char *title, const char *key)
{
	assert(table->rows.count == 0);
	vec_push(&table->columns, (struct column){ .title = title, .key = key });
	return vec_last(&table->columns);
}

struct table *add_list(struct section *section, enum table_layout layout, const char *subject, const char *figure)
{
	struct table *table = add_table(section, layout, NULL);

	add_column(table, subject, NULL);
	add_column(table, figure, NULL);
	return table;
}

struct row *add_row_of(struct table *table, struct row *parent, uint64_t id, const struct cell *cells, size_t count)
{
	struct row *row = xcalloc(1, sizeof(*row));

	assert(count <= table->columns.count && table->figure_column < table->columns.count);
	*row = (struct row){ .id = id, .cells = xcalloc(table->columns.count, sizeof(*cells)) };
	memcpy(row->cells, cells, count * sizeof(*cells));
	return vec_push(parent ? &parent->children : &table->rows, row);
}

struct cell metric_cell(enum metric metric, int64_t value)
{
	return FIGURE_CELL(metrics[metric].unit == UNIT_BYTES ? CELL_BYTES : CELL_COUNT, value);
}

struct cell cost_cell(const struct report *report, enum metric metric, int64_t value)
{
	struct cell cell = metric_cell(metric, value);

	cell.is_change = report->is_diff;
	cell.is_estimate = report->sampled;
	cell.is_unknown = !report_knows(report, metric);
	return cell;
}

void set_row_filter(struct section *section, struct row *row, struct filter filter)
{
	struct filter *copy = section_own(section, xcalloc(1, sizeof(*copy)));

	*copy = filter;
	row->filter = copy;
}

uint64_t text_row_id(const char *text)
{
	return hash_bytes(1, text, strlen(text));
}

uint64_t site_row_id(const struct site *site)
{
	const struct display_frame *where = &site->where;

	return hash_word(hash_bytes(text_row_id(where->function), where->file, strlen(where->file)), where->line);
}

void data_texts(struct section *section, const char *name, const word_list *texts)
{
	data_begin(section, DATUM_ARRAY, name);
	vec_for(text, texts)
		data_text(section, NULL, *text);
	data_end(section);
}
