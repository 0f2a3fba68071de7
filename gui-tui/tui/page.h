/* Labelled paragraphs that scroll. */
#pragma once
#include "gui-tui/tui/keys.h"
#include "gui-tui/tui/paint.h"

/* In rows. Drawing a page sets `height` and `shown`. */
struct scroll {
	int top, height, shown;
};

/* Returns whether the action was one for it. */
bool scroll_move(struct scroll *scroll, enum action action);

struct page {
	struct scroll *scroll;
	struct rect area;
	int label_width;
	int row; /* the next one, counted from the top of the area */
};

struct page page_begin(struct scroll *scroll, struct rect area, int label_width);
void page_heading(struct page *page, const char *title);
void page_entry(struct page *page, struct ink label_ink, const char *label, struct ink text_ink, const char *text);
void page_end(struct page *page);
