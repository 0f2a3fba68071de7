/* How a list's columns share the width, and what its cells look like. */
#include "gui-tui/tui/list.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
	GAP = 1,
	INDENT_WIDTH = 2,
	WIDE_LIST = 120, /* a narrower one indents by one column */
	MARKER_WIDTH = 2,
	PERCENT_WIDTH = 6,
	MAX_METER_WIDTH = 40,
	MAX_TEXT_WIDTH = 100,
	/* Figures make way until names and locations have this much. */
	FAIR_NAME_WIDTH = 28,
	FAIR_LOCATION_WIDTH = 18,
	LINE_NUMBER_WIDTH = 6,
};

struct short_text format_figure(const struct cell *cell)
{
	return cell->is_unknown ? (struct short_text){ "n/a" } : format_cell(cell);
}

static struct short_text column_format(const struct list_column *column, int64_t value)
{
	struct cell cell = { column->kind, .is_change = column->is_change, .is_unknown = column->is_unknown,
		             .value = value };

	return column->kind == CELL_RATE && value == 0 ? (struct short_text){ "" } : format_figure(&cell);
}

struct location_text format_location(const struct display_frame *where)
{
	struct location_text location = { "" };

	if (where && *where->file && where->line)
		snprintf(location.text, sizeof(location.text), "%.200s:%u", basename(where->file), where->line);
	else if (where)
		snprintf(location.text, sizeof(location.text), "%.200s",
		         basename(*where->file ? where->file : where->module));
	return location;
}

static int figure_width(const struct list *list, const struct list_column *column)
{
	int64_t lowest = 0, highest = 0;

	/* Sizes keep one width, so that the columns of a live trace stay put. */
	if (column->kind == CELL_BYTES || column->kind == CELL_RATE)
		return (int)strlen("999.99M") + column->is_change + (column->kind == CELL_RATE ? 2 : 0);
	vec_for(row, &list->rows) {
		lowest = MIN(lowest, row->values[column->field]);
		highest = MAX(highest, row->values[column->field]);
	}
	return (int)MAX(strlen(column_format(column, lowest).text), strlen(column_format(column, highest).text));
}

static int widest_text(const struct list *list, enum cell_type kind)
{
	int widest = 0;

	vec_for(row, &list->rows) {
		const struct display_frame *where = row->where;
		int width = 0;

		if (kind != CELL_SITE)
			width = row->indent * INDENT_WIDTH + MARKER_WIDTH + text_width(row->name, MAX_TEXT_WIDTH);
		else if (where)
			width = text_width(basename(*where->file ? where->file : where->module), MAX_TEXT_WIDTH) +
			        (where->line ? LINE_NUMBER_WIDTH : 0) + GAP;
		widest = MAX(widest, width);
		if (widest >= MAX_TEXT_WIDTH)
			break;
	}
	return widest;
}

void list_finish(struct list *list)
{
	for (struct list_column *column = list->columns; column < list->columns + list->column_count; column++) {
		int width = column->kind == CELL_SHARE ? PERCENT_WIDTH
		            : is_text(column)          ? widest_text(list, column->kind)
		                                       : figure_width(list, column);

		column->width = MAX(width, (int)strlen(column->title) + 1 + is_text(column));
	}
	if (!list->pinned_key || !list_select_key(list, list->pinned_key))
		list->selected = 0;
}

static int fair_width(const struct list_column *column)
{
	if (!is_text(column))
		return column->width;
	return MIN(column->width, column->kind == CELL_SITE ? FAIR_LOCATION_WIDTH : FAIR_NAME_WIDTH);
}

/* Leaves out spare columns until the rest fit. Returns the room that is left, which may be negative. */
static int drop_columns(const struct list *list, int *widths, int room)
{
	for (int i = 0; i < list->column_count; i++) {
		widths[i] = fair_width(&list->columns[i]);
		room -= widths[i] + GAP;
	}
	while (room < 0) {
		int victim = -1;

		for (int i = 0; i < list->column_count; i++)
			if (widths[i] > 0 && i != list->sort_column &&
			    list->columns[i].spare > (victim < 0 ? 0 : list->columns[victim].spare))
				victim = i;
		if (victim < 0)
			break;
		room += widths[victim] + GAP;
		widths[victim] = 0;
	}
	return room;
}

static void lay_out(const struct list *list, int *widths, int width)
{
	static const struct {
		enum cell_type kind;
		int divisor; /* it takes at most this part of what is left */
	} turns[] = { { CELL_SITE, 4 }, { CELL_NAME, 1 }, { CELL_SITE, 1 }, { CELL_SHARE, 1 } };
	int room = drop_columns(list, widths, width);

	for (size_t turn = 0; turn < LENGTH(turns); turn++) {
		for (int i = 0; i < list->column_count; i++) {
			const struct list_column *column = &list->columns[i];
			int wanted = column->kind == CELL_SHARE ? PERCENT_WIDTH + MAX_METER_WIDTH : column->width;
			int more = MAX(MIN(wanted - widths[i], room / turns[turn].divisor), 1 - widths[i]);

			if (column->kind == turns[turn].kind && widths[i] > 0) {
				widths[i] += more;
				room -= more;
			}
		}
	}
}

static void draw_header(const struct list *list, const int *widths, struct pen pen)
{
	pen_fill(pen, ink(INK_HEADER));
	pen_take(&pen, GAP);
	for (int i = 0; i < list->column_count; i++) {
		const struct list_column *column = &list->columns[i];
		struct pen cell = pen_take(&pen, widths[i] ? widths[i] + GAP : 0);
		struct ink colour = ink(INK_HEADER);
		const char *arrow = glyph(is_text(column) != list->reversed ? GLYPH_UP : GLYPH_DOWN);

		colour.bold = i == list->sort_column;
		if (is_text(column) || column->kind == CELL_SHARE) {
			pen_take(&cell, 2 * GAP);
			pen_print(&cell, colour, "%s%s", column->title, colour.bold ? arrow : "");
		} else {
			pen_text_right(&cell, colour, column->title);
			pen_text_right(&cell, colour, colour.bold ? arrow : "");
		}
	}
}

static void draw_share(struct pen cell, const struct list_column *column, int64_t value)
{
	double share = column->whole > 0 ? fmin(fabs((double)value) / (double)column->whole, 1) : 0;

	if (value == 0)
		return;
	pen_print(&cell, ink(INK_FAINT), "%5.1f%%", share * 100);
	pen_take(&cell, GAP);
	pen_repeat(&cell, column->is_change ? ink_of_change(value) : ink(INK_ACCENT), glyph(GLYPH_METER),
	           (int)lround(share * pen_room(&cell)));
}

/* How the rows on the screen are drawn. */
struct row_style {
	const int *widths;
	const char *search;
	int indent_width;
	int hidden_indent; /* a deep tree slides to the left */
};

static void draw_name(struct pen cell, const struct list_row *row, const struct row_style *style)
{
	bool is_library = row->where && !row->where->is_user;

	pen_take(&cell, (row->indent - style->hidden_indent) * style->indent_width);

	struct pen marker = pen_take(&cell, row->band || row->fold ? MARKER_WIDTH : 1);

	if (row->band) {
		struct ink swatch = ink(INK_PLAIN);

		swatch.foreground = band_colour(row->band - 1, marker.selected);
		marker.selected = false;
		pen_text(&marker, swatch, band_pattern(row->band - 1, cell.selected));
	} else if (row->fold >= FOLD_CLOSED) {
		pen_text(&marker, ink(INK_FAINT), glyph(row->fold == FOLD_OPEN ? GLYPH_OPEN : GLYPH_FOLDED));
	}
	pen_text(&cell,
	         ink(row_matches(row, style->search) ? INK_MATCH
	             : is_library                    ? INK_FAINT
	                                             : INK_PLAIN),
	         row->name);
}

/* It is the file's name that gets cut, since half a line number would mislead. */
static void draw_location(struct pen cell, const struct display_frame *where)
{
	struct location_text location = format_location(where);
	char *line = strrchr(location.text, ':');

	pen_take(&cell, GAP);
	if (line && text_width(location.text, MAX_TEXT_WIDTH) > pen_room(&cell)) {
		pen_text_right(&cell, ink(INK_FAINT), line);
		*line = '\0';
	}
	pen_text(&cell, ink(INK_FAINT), location.text);
}

static void draw_row(const struct list *list, const struct list_row *row, const struct row_style *style, struct pen pen)
{
	if (pen.selected)
		pen_fill(pen, ink(INK_SELECTED));
	pen_take(&pen, GAP);
	for (int i = 0; i < list->column_count; i++) {
		const struct list_column *column = &list->columns[i];
		int64_t value = is_text(column) ? 0 : row->values[column->field];

		if (style->widths[i] == 0)
			continue;

		struct pen cell = pen_take(&pen, GAP + style->widths[i]);

		/* A figure may use the gap, as "1000.00K" has to. */
		pen_take(&cell, is_text(column) || column->kind == CELL_SHARE ? GAP : 0);
		if (column->kind == CELL_SITE)
			draw_location(cell, row->where);
		else if (is_text(column))
			draw_name(cell, row, style);
		else if (column->kind == CELL_SHARE)
			draw_share(cell, column, value);
		else
			pen_text_right(&cell,
			               column->is_change || value == 0
			                       ? ink_of_change(value)
			                       : ink(i == list->sort_column ? INK_STRONG : INK_PLAIN),
			               column_format(column, value).text);
	}
}

static void scroll_to_selection(struct list *list, size_t height)
{
	size_t margin = MIN(height / 4, 3), selected = list->selected;

	list->top = MIN(list->top, selected - MIN(selected, margin));
	if (selected + margin >= list->top + height)
		list->top = selected + margin + 1 - height;
	list->top = MIN(list->top, list->rows.count - MIN(list->rows.count, height));
}

void list_draw(struct list *list, struct rect area, const char *search, bool focused)
{
	int widths[MAX_COLUMNS];
	struct row_style style = { widths, search, area.width < WIDE_LIST ? 1 : INDENT_WIDTH, 0 };
	const struct list_row *selection = list_selection(list);

	lay_out(list, widths, area.width - GAP);
	draw_header(list, widths, pen_at(rect_take_top(&area, 1), 0));
	list->page_rows = area.height;
	if (!selection || area.height == 0) {
		rect_take_left(&area, GAP);
		paint_paragraph(area, 0, ink(INK_FAINT), list->when_empty);
		return;
	}
	scroll_to_selection(list, area.height);
	style.hidden_indent = MAX(selection->indent - area.width / 20, 0);
	for (int line = 0; line < area.height && list->top + line < list->rows.count; line++) {
		struct pen pen = pen_at(area, line), mark = pen;
		bool is_selection = list->top + line == list->selected;

		pen.selected = mark.selected = is_selection && focused;
		draw_row(list, &list->rows.items[list->top + line], &style, pen);
		if (is_selection && (focused || list->pinned_key))
			pen_text(&mark, ink(INK_ACCENT), ">");
	}
}
