#include "analyzer/render/text_table.h"

#include <math.h>
#include <string.h>

enum {
	GAP = 2,
	FIGURE_END = 11,       /* the column at which an entry's figure ends */
	CHILD_FIGURE_END = 23, /* the same for its children */
	SPARK_COLUMNS = 24,
	BAR_COLUMNS = 36,
	MIN_CUT_COLUMNS = 24,
};

enum text_style style_of_tone(enum tone tone)
{
	static const enum text_style styles[] = {
		[TONE_PLAIN] = STYLE_PLAIN, [TONE_FAINT] = STYLE_FAINT, [TONE_FIGURE] = STYLE_COST,
		[TONE_GOOD] = STYLE_GOOD,   [TONE_BAD] = STYLE_BAD,     [TONE_HINT] = STYLE_HINT,
	};

	return styles[tone];
}

static enum text_style style_of_cell(const struct cell *cell)
{
	bool is_name = cell->type == CELL_NAME || cell->type == CELL_SITE;

	return is_name && cell->tone == TONE_PLAIN ? STYLE_NAME : style_of_tone(cell->tone);
}

/* The cell on one line. A figure is kept in `buffer`. */
static const char *cell_words(const struct report *report, const struct cell *cell, struct short_text *buffer)
{
	if (cell->type == CELL_TEXT || cell->type == CELL_NAME)
		return cell->text;
	if (cell->type == CELL_SITE)
		return report_brief_name(report, cell->site->where.function_id);
	*buffer = format_cell(cell);
	return buffer->text;
}

static void indent(struct text *text, int columns)
{
	fprintf(text->out, "%*s", columns, "");
}

/* From the lowest reading to the highest, so that a slow leak shows on top of a large table. */
static void print_sparkline(struct text *text, const struct cell *cell)
{
	static const char *const blocks[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	static const char *const letters[] = { "_", ".", ",", "-", "=", "+", "*", "#" };
	size_t columns = MIN(cell->length, (size_t)SPARK_COLUMNS), top_level = LENGTH(blocks) - 1;
	double lowest = INFINITY, highest = -INFINITY;
	char line[SPARK_COLUMNS * sizeof("█")] = "", *end = line;

	for (size_t i = 0; i < cell->length; i++) {
		lowest = fmin(lowest, (double)cell->series[i]);
		highest = fmax(highest, (double)cell->series[i]);
	}
	for (size_t column = 0; column < columns; column++) {
		size_t point = (column + 1) * cell->length / columns - 1;
		double height = ((double)cell->series[point] - lowest) / fmax(highest - lowest, 1);

		end = stpcpy(end, (text->utf8 ? blocks : letters)[lround(height * (double)top_level)]);
	}
	text_print(text, style_of_cell(cell), "%s  ", line);
}

static void print_detail(struct text *text, const struct table *table, const struct row *row)
{
	if (row->tag)
		text_print(text, style_of_cell(&row->cells[table->figure_column]), "[%s] ", row->tag);
	for (size_t i = 0; i < table->columns.count; i++)
		if (row->cells[i].type == CELL_SERIES)
			print_sparkline(text, &row->cells[i]);
	text_print(text, STYLE_PLAIN, "%s", row->detail ? row->detail : "");
	text_end_line(text);
}

/* Ends the line on which `column` columns are used, and goes on below if the subject needs more. */
static void print_subject(struct text *text, const struct table *table, const struct row *row, int column)
{
	const struct cell *subject = &row->cells[0];
	struct short_text buffer;

	if (subject->type == CELL_STACK) {
		print_detail(text, table, row);
		for (const struct display_frame *frame = subject->frames; frame < subject->frames + subject->length;
		     frame++) {
			indent(text, column);
			text_frame(text, frame->is_user ? STYLE_NAME : STYLE_PLAIN, frame, column);
		}
		return;
	}
	if (subject->type == CELL_CALLERS) {
		for (size_t i = 0; i < subject->length; i++) {
			indent(text, i > 0 ? column : 0);
			text_print(text, STYLE_FAINT, "from ");
			text_frame(text, STYLE_PLAIN, &subject->frames[i], column + strlen("from "));
		}
	} else if (subject->type == CELL_SITE) {
		text_frame(text, STYLE_NAME, &subject->site->where, column);
	} else {
		text_print(text, style_of_cell(subject), "%s", cell_words(text->report, subject, &buffer));
		text_end_line(text);
	}
	if (row->detail) {
		indent(text, column);
		print_detail(text, table, row);
	}
	if (row->note)
		text_paragraph(text, STYLE_PLAIN, report_format(text->report, "%*s", column, ""), row->note);
}

static void print_entry(struct text *text, const struct table *table, const struct row *row, int figure_end)
{
	const struct cell *figure = &row->cells[table->figure_column];
	bool has_figure = figure->type != CELL_EMPTY;
	int column = has_figure ? figure_end + GAP : GAP;

	if (has_figure)
		text_print(text, style_of_cell(figure), "%*s", figure_end, format_cell(figure).text);
	indent(text, GAP);
	print_subject(text, table, row, column);

	/* The figure of an only child would repeat its parent's. */
	if (has_figure && row->children.count == 1 &&
	    row->children.items[0]->cells[table->figure_column].value == figure->value) {
		indent(text, column);
		print_subject(text, table, row->children.items[0], column);
		return;
	}
	vec_for(child, &row->children)
		print_entry(text, table, *child, has_figure ? CHILD_FIGURE_END : figure_end);
}

static void print_entries(struct text *text, const struct table *table)
{
	vec_for(row, &table->rows) {
		if (table->is_spaced && row != table->rows.items)
			text_end_line(text);
		print_entry(text, table, *row, table->layout == LAYOUT_SUBLIST ? CHILD_FIGURE_END : FIGURE_END);
	}
}

/* The footer goes on a line of its own if it must. */
static void print_sentence(struct text *text, const struct table *table)
{
	size_t column = 0;

	vec_for(row, &table->rows) {
		struct short_text figure = format_cell(&(*row)->cells[table->figure_column]);

		text_print(text, STYLE_COST, "%s", figure.text);
		text_print(text, STYLE_PLAIN, " %s%s", (*row)->detail, row == vec_last(&table->rows) ? "" : ", ");
		column += strlen(figure.text) + strlen((*row)->detail) + strlen(" , ");
	}
	if (table->footer)
		fputs(column + strlen(table->footer) > TEXT_COLUMNS ? ";\n" : "; ", text->out);
	text_print(text, STYLE_PLAIN, "%s", table->footer ?: "");
	text_end_line(text);
}

/* Where a column of a grid stands on the line. */
struct span_of_column {
	int start, width;
	bool is_right_aligned;
};

static struct span_of_column *measure_columns(const struct report *report, const struct table *table)
{
	struct span_of_column *spans = xcalloc(table->columns.count, sizeof(*spans));
	struct short_text buffer;
	int next = 0;

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct column *column = &table->columns.items[i];

		if (!column->title)
			continue;

		size_t width = table->hides_titles ? 0 : strlen(column->title);

		vec_for(row, &table->rows)
			width = MAX(width, strlen(cell_words(report, &(*row)->cells[i], &buffer)));
		spans[i] = (struct span_of_column){
			.start = next == 0 && !column->width ? GAP : next,
			.width = column->width ? column->width : (int)MIN(width, (size_t)TEXT_COLUMNS / 2),
			.is_right_aligned = column->width || column_has_figures(table, i),
		};
		next = spans[i].start + spans[i].width + (column->width ? 1 : GAP);
	}
	return spans;
}

/* A command loses its folder first, then its end. */
static void print_cut(struct text *text, enum text_style style, const char *name, size_t columns)
{
	const char *slash = memrchr(name, '/', strcspn(name, " "));

	if (strlen(name) > columns && slash)
		name = slash + 1;
	if (strlen(name) <= columns) {
		text_print(text, style, "%s", name);
		return;
	}
	for (columns -= strlen("..."); columns > 0 && (name[columns] & 0xc0) == 0x80;)
		columns--;
	text_print(text, style, "%.*s...", (int)columns, name);
}

/* The titles if `row` is NULL. Leaves the line open. */
static void print_grid_line(struct text *text, const struct table *table, const struct span_of_column *spans,
                            const struct row *row)
{
	struct short_text buffer;
	int used = 0;

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct column *column = &table->columns.items[i];
		const char *words =
			row && column->title ? cell_words(text->report, &row->cells[i], &buffer) : column->title;
		enum text_style style = row ? style_of_cell(&row->cells[i]) : STYLE_FAINT;

		if (!words || !*words)
			continue;

		int length = (int)strlen(words);
		int start = MAX(spans[i].start + (spans[i].is_right_aligned ? spans[i].width - length : 0),
		                used + (used > 0));

		indent(text, start - used);
		if (row && row->cells[i].type == CELL_SITE) {
			text_place(text, &row->cells[i].site->where, start);
			return;
		}
		if (column->may_be_cut)
			print_cut(text, style, words, MAX(TEXT_COLUMNS - start, MIN_CUT_COLUMNS));
		else
			text_print(text, style, "%s", words);
		used = start + length;
	}
}

static void print_bar(struct text *text, double share)
{
	char bar[BAR_COLUMNS * sizeof("█")] = "", *end = bar;

	for (int column = (int)ceil(share * BAR_COLUMNS); column > 0; column--)
		end = stpcpy(end, text->utf8 ? "█" : "#");
	if (*bar)
		text_print(text, STYLE_COST, "  %s", bar);
}

static void print_grid(struct text *text, const struct table *table)
{
	AUTO_FREE struct span_of_column *spans = measure_columns(text->report, table);
	double most = 1;

	if (!table->hides_titles) {
		print_grid_line(text, table, spans, NULL);
		text_end_line(text);
	}
	vec_for(row, &table->rows)
		most = fmax(most, fabs((double)(*row)->cells[table->figure_column].value));
	vec_for(row, &table->rows) {
		print_grid_line(text, table, spans, *row);
		if (table->has_bars)
			print_bar(text, fabs((double)(*row)->cells[table->figure_column].value) / most);
		text_end_line(text);
	}
}

void text_table(struct text *text, const struct table *table)
{
	if (table->layout == LAYOUT_SENTENCE) {
		print_sentence(text, table);
		return;
	}
	if (table->rows.count == 0 && table->if_empty)
		text_paragraph(text, STYLE_PLAIN, "  ", table->if_empty);
	else
		(table->layout == LAYOUT_GRID ? print_grid : print_entries)(text, table);
	if (table->footer)
		text_paragraph(text, STYLE_PLAIN, "  ", table->footer);
}
