/* The page that lists the keys. */
#include "gui-tui/tui/app.h"

enum { LABEL_WIDTH = 16 };

/* In rows. Drawing sets `height` and `shown`. */
struct help_view {
	int top, height, shown;
};

static bool act(UNUSED struct app *app, struct view *view, enum action action)
{
	struct help_view *help = view->state;
	const int steps[] = {
		[ACTION_UP] = -1,
		[ACTION_DOWN] = 1,
		[ACTION_PAGE_UP] = -help->shown,
		[ACTION_PAGE_DOWN] = help->shown,
		[ACTION_FIRST] = -help->height,
		[ACTION_LAST] = help->height,
	};
	int step = action < LENGTH(steps) ? steps[action] : 0;

	help->top = MAX(MIN(help->top + step, help->height - help->shown), 0);
	return step != 0;
}

/* Returns the row after it. */
static int draw_binding(const struct binding *binding, enum view_id below, struct rect area, int row)
{
	if (!binding->label) {
		row += binding != bindings;
		return row + paint_paragraph(area, row, ink(INK_STRONG), binding->help);
	}
	paint_paragraph(rect_take_left(&area, LABEL_WIDTH), row, ink(INK_ACCENT), binding->label);
	area.width -= 2;
	return row +
	       paint_paragraph(area, row, ink(binding_applies(binding, below) ? INK_PLAIN : INK_FAINT), binding->help);
}

static void draw(struct app *app, struct view *view, struct rect area)
{
	struct help_view *help = view->state;
	struct pen first = pen_at(area, 0), last = pen_at(area, area.height - 1);

	help->shown = area.height;
	act(app, view, ACTION_NONE); /* the terminal may have grown */
	rect_take_left(&area, 1);

	int row = -help->top;

	for (const struct binding *binding = bindings; binding < bindings + binding_count; binding++)
		row = draw_binding(binding, vec_last(&app->history)->view, area, row);
	help->height = help->top + row;
	if (help->top > 0)
		pen_text_right(&first, ink(INK_ACCENT), glyph(GLYPH_UP));
	if (row > area.height)
		pen_text_right(&last, ink(INK_ACCENT), glyph(GLYPH_DOWN));
}

const struct view_ops help_ops = { .state_size = sizeof(struct help_view), .draw = draw, .act = act };
