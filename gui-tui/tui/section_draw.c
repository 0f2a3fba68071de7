#include "gui-tui/tui/section_draw.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "gui-tui/tui/list.h"

enum { GAP = 2, MAX_TEXT_WIDTH = 48, SERIES_WIDTH = 16, MAX_BAR_WIDTH = 40, LABEL_WIDTH = 10, SUBJECT_ROOM = 30 };

static struct ink ink_of(enum tone tone)
{
	static const enum style styles[] = {
		[TONE_PLAIN] = INK_PLAIN,    [TONE_FAINT] = INK_FAINT, [TONE_FIGURE] = INK_STRONG,
		[TONE_GOOD] = INK_SHRINKAGE, [TONE_BAD] = INK_GROWTH,  [TONE_HINT] = INK_ACCENT,
	};

	return ink(styles[tone]);
}

static int64_t size_of(const struct cell *cell)
{
	return cell_is_figure(cell) ? llabs(MAX(cell->value, -INT64_MAX)) : 0;
}

static int cell_width(const struct cell *cell)
{
	if (cell->type == CELL_TEXT || cell->type == CELL_NAME)
		return text_width(cell->text, MAX_TEXT_WIDTH);
	if (cell->type == CELL_SERIES)
		return SERIES_WIDTH;
	return cell_is_figure(cell)       ? (int)strlen(format_cell(cell).text)
	       : cell->type == CELL_EMPTY ? 0
	                                  : MAX_TEXT_WIDTH;
}

static void measure(struct grid *grid, struct grid_column *column, const row_list *rows)
{
	vec_for(row, rows) {
		const struct cell *cell = &(*row)->cells[column->index];

		column->width = MAX(column->width, cell_width(cell));
		column->is_figure |= cell_is_figure(cell);
		if (column->index == grid->table->figure_column)
			grid->largest = MAX(grid->largest, size_of(cell));
		measure(grid, column, &(*row)->children);
	}
}

struct grid grid_of(const struct table *table)
{
	struct grid grid = { .table = table, .sorted = -1 };
	/* A site takes what room is left, so it comes last. */
	bool subject_is_last = table->layout == LAYOUT_ENTRIES || table->layout == LAYOUT_SUBLIST;

	for (size_t i = 0; i < table->columns.count; i++) {
		struct grid_column column = { .index = (i + subject_is_last) % table->columns.count };
		const char *title = table->columns.items[column.index].title;

		if (!title)
			continue;
		column.width = (int)strlen(title) + 1; /* for the arrow of the order */
		measure(&grid, &column, &table->rows);
		vec_push(&grid.columns, column);
	}
	return grid;
}

const char *cell_words(const struct report *report, const struct cell *cell)
{
	if (cell->type == CELL_SITE)
		return report_brief_name(report, cell->site->where.function_id);
	return cell->type == CELL_TEXT || cell->type == CELL_NAME ? cell->text : "";
}

static void draw_series(struct pen pen, const struct cell *cell)
{
	enum { TOP_LEVEL = 7 };
	static const char *const levels[][TOP_LEVEL + 1] = { { "_", ".", ",", "-", "~", "=", "*", "#" },
		                                             { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" } };
	int64_t highest = 1;

	for (size_t i = 0; i < cell->length; i++)
		highest = MAX(highest, cell->series[i]);
	for (size_t x = 1; cell->length > 0 && x <= SERIES_WIDTH; x++) {
		double share = (double)MAX(cell->series[(x * cell->length - 1) / SERIES_WIDTH], 0) / (double)highest;

		pen_text(&pen, ink_of(cell->tone), levels[theme_has_utf8()][lround(share * TOP_LEVEL)]);
	}
}

static void draw_cell(const struct report *report, const struct cell *cell, struct pen pen)
{
	if (cell_is_figure(cell)) {
		pen_text_right(&pen, cell->is_change ? ink_of_change(cell->value) : ink_of(cell->tone),
		               format_cell(cell).text);
	} else if (cell->type == CELL_SERIES) {
		draw_series(pen, cell);
	} else if (cell->type == CELL_CALLERS || cell->type == CELL_STACK) {
		for (size_t i = 0; i < cell->length; i++)
			pen_print(&pen, ink(INK_FAINT), "%s%s", i ? " < " : "",
			          report_brief_name(report, cell->frames[i].function_id));
	} else {
		pen_text(&pen, ink_of(cell->tone), cell_words(report, cell));
		if (cell->type == CELL_SITE)
			pen_print(&pen, ink(INK_FAINT), "  %s", format_location(&cell->site->where).text);
	}
}

/* Cuts the column's room off the line. A figure gets all that it needs or none, since half a number would mislead. */
static struct pen take_column(struct pen *line, const struct grid *grid, const struct grid_column *column)
{
	bool takes_rest = column == vec_last(&grid->columns) && !column->is_figure && !grid->table->has_bars;

	if (grid->table->columns.items[column->index].is_optional && pen_room(line) < column->width + SUBJECT_ROOM)
		return pen_take(line, 0);
	if (column->is_figure && pen_room(line) < column->width)
		pen_take(line, pen_room(line));

	struct pen cell = pen_take(line, takes_rest ? pen_room(line) : column->width);

	pen_take(line, GAP);
	return cell;
}

static void draw_titles(const struct grid *grid, struct pen line)
{
	pen_fill(line, ink(INK_HEADER));
	vec_for(column, &grid->columns) {
		struct pen cell = take_column(&line, grid, column);
		void (*put)(struct pen *, struct ink, const char *) = column->is_figure ? pen_text_right : pen_text;

		put(&cell, ink(INK_HEADER), grid->table->columns.items[column->index].title);
		if (column - grid->columns.items == grid->sorted)
			put(&cell, ink(INK_HEADER), glyph(column->is_figure != grid->reversed ? GLYPH_DOWN : GLYPH_UP));
	}
}

static void draw_row(const struct report *report, const struct item *item, struct pen line)
{
	const struct grid *grid = item->grid;
	const struct cell *figure = &item->row->cells[grid->table->figure_column];

	if (line.selected)
		pen_fill(line, ink(INK_SELECTED));
	vec_for(column, &grid->columns) {
		struct pen cell = take_column(&line, grid, column);

		if (column->index == 0 && item->is_child)
			pen_take(&cell, GAP);
		if (column->index == 0 && item->row->tag)
			pen_print(&cell, ink(INK_ACCENT), "(%s) ", item->row->tag);
		draw_cell(report, &item->row->cells[column->index], cell);
	}
	if (grid->table->has_bars && grid->largest > 0)
		pen_repeat(&line, figure->is_change ? ink_of_change(figure->value) : ink(INK_ACCENT),
		           glyph(GLYPH_METER),
		           (int)lround((double)size_of(figure) / (double)grid->largest *
		                       MIN(pen_room(&line), MAX_BAR_WIDTH)));
}

static int draw_paragraph(const struct paragraph *paragraph, struct rect area, int y)
{
	const char *label = paragraph->label;

	if (label) {
		struct pen pen = pen_at(rect_take_left(&area, MAX((int)strlen(label) + GAP, LABEL_WIDTH)), y);

		pen_print(&pen, ink_of(paragraph->tone), "%c%s", toupper((unsigned char)*label), label + 1);
	}
	if (paragraph->code)
		y += paint_paragraph(area, y, ink(INK_STRONG), paragraph->code);

	int rows = paint_paragraph(area, y, label ? ink(INK_PLAIN) : ink_of(paragraph->tone), paragraph->text);

	return y + MAX(rows, 1);
}

int item_draw(const struct report *report, const struct item *item, struct rect area, int y, bool selected)
{
	struct rect margin = rect_take_left(&area, 1);

	area.width--;
	y += item->follows_gap;
	if (item->heading) {
		struct pen pen = pen_at(area, y++);

		pen_text(&pen, ink(INK_STRONG), item->heading);
	}
	if (item->is_first_row)
		draw_titles(item->grid, pen_at(area, y++));

	struct pen mark = pen_at(margin, y), line = pen_at(area, y);

	pen_text(&mark, ink(INK_ACCENT), selected ? ">" : "");
	if (!item->row)
		return draw_paragraph(&item->paragraph, area, y);
	line.selected = selected;
	if (pen_room(&line) > 0)
		draw_row(report, item, line);
	if (!item->row->detail || item->grid->table->layout == LAYOUT_SENTENCE)
		return y + 1;
	rect_take_left(&area,
	               vec_last(&item->grid->columns)->index == 0 ? item->grid->columns.items[0].width + GAP : GAP);
	y += 1 + paint_paragraph(area, y + 1, ink(INK_FAINT), item->row->detail);
	return item->row->note ? y + paint_paragraph(area, y, ink(INK_PLAIN), item->row->note) : y;
}
