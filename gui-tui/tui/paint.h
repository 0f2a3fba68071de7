/* Clipped drawing. Any bytes may be given as text: what the terminal cannot show as such appears as \xNN. */
#pragma once
#include "gui-tui/tui/theme.h"

struct rect {
	int x, y, width, height;
};

/* Writes along one row, and never past `end`. */
struct pen {
	int x, y, end;
	bool selected; /* everything takes the ink of the selection */
};

/* Cuts rows off one side of the area, and returns them. */
struct rect rect_take_top(struct rect *area, int height);
struct rect rect_take_bottom(struct rect *area, int height);
struct rect rect_take_left(struct rect *area, int width);

/* For a row outside the area, the pen has no room. */
struct pen pen_at(struct rect area, int row);

/* Cuts columns off one end of the pen's room, and returns a pen for them. */
struct pen pen_take(struct pen *pen, int width);
struct pen pen_take_right(struct pen *pen, int width);

static inline int pen_room(const struct pen *pen)
{
	return pen->end - pen->x;
}

/* Text that does not fit ends in an ellipsis. */
void pen_text(struct pen *pen, struct ink colour, const char *text);
void pen_print(struct pen *pen, struct ink colour, const char *format, ...) PRINTF_LIKE(3);
void pen_text_right(struct pen *pen, struct ink colour, const char *text);
void pen_repeat(struct pen *pen, struct ink colour, const char *character, int count);
void pen_fill(struct pen pen, struct ink colour); /* with spaces, as a background */

/* A line across the row, with a title in it. */
void paint_rule(struct pen pen, struct ink colour, const char *title);

/* Wraps at spaces, starting at `row`, which may lie outside the area. Returns the number of rows that it takes. */
int paint_paragraph(struct rect area, int row, struct ink colour, const char *text);

/* In columns, counting no further than `limit`. */
int text_width(const char *text, int limit);
