#include "gui-tui/tui/page.h"

bool scroll_move(struct scroll *scroll, enum action action)
{
	const int steps[] = {
		[ACTION_UP] = -1,
		[ACTION_DOWN] = 1,
		[ACTION_PAGE_UP] = -scroll->shown,
		[ACTION_PAGE_DOWN] = scroll->shown,
		[ACTION_FIRST] = -scroll->height,
		[ACTION_LAST] = scroll->height,
	};
	int step = action < LENGTH(steps) ? steps[action] : 0;

	scroll->top = MAX(MIN(scroll->top + step, scroll->height - scroll->shown), 0);
	return step != 0;
}

struct page page_begin(struct scroll *scroll, struct rect area, int label_width)
{
	scroll->shown = area.height;
	scroll_move(scroll, ACTION_NONE);
	rect_take_left(&area, 1);
	return (struct page){ scroll, area, label_width, -scroll->top };
}

void page_heading(struct page *page, const char *title)
{
	page->row += page->row > -page->scroll->top;

	struct pen pen = pen_at(page->area, page->row++);

	pen_text(&pen, ink(INK_STRONG), title);
}

void page_entry(struct page *page, struct ink label_ink, const char *label, struct ink text_ink, const char *text)
{
	struct rect body = page->area;
	struct pen pen = pen_at(rect_take_left(&body, page->label_width), page->row);

	body.width -= 2;
	pen_text(&pen, label_ink, label);

	int rows = paint_paragraph(body, page->row, text_ink, text);

	page->row += MAX(rows, 1);
}

void page_end(struct page *page)
{
	struct pen first = pen_at(page->area, 0), last = pen_at(page->area, page->area.height - 1);

	page->scroll->height = page->row + page->scroll->top;
	if (page->scroll->top > 0)
		pen_text_right(&first, ink(INK_ACCENT), glyph(GLYPH_UP));
	if (page->row > page->area.height)
		pen_text_right(&last, ink(INK_ACCENT), glyph(GLYPH_DOWN));
}
