/* Draws a document's sections, whatever they are about, as a column of items: paragraphs and rows of tables. */
#pragma once
#include "analyzer/sections/document.h"
#include "gui-tui/tui/paint.h"

/* A table's columns in the order in which they are drawn. */
struct grid {
	const struct table *table;
	uint64_t key; /* the same when a longer trace is read again */
	VEC(struct grid_column {
		size_t index; /* in the table */
		int width;
		bool is_figure;
	}) columns;
	int64_t largest; /* figure, which has the longest bar */
	int sorted;      /* an index into `columns`; -1 if the rows are in the document's order */
	bool reversed;
};

struct item {
	const char *heading; /* of the section that it begins; may be NULL */
	bool follows_gap;
	struct paragraph paragraph; /* unless it is a row */
	const struct row *row;
	const struct grid *grid;
	bool is_first_row, is_child;
};

/* The caller frees `columns`. */
struct grid grid_of(const struct table *table);

/* The words of a cell that is text or a site; otherwise "". */
const char *cell_words(const struct report *report, const struct cell *cell);

/* Draws from line `y` of the area, which may lie outside it. Returns the line after the item. */
int item_draw(const struct report *report, const struct item *item, struct rect area, int y, bool selected);
