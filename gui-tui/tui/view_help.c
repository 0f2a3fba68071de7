/* The page that lists the keys. */
#include "gui-tui/tui/app.h"
#include "gui-tui/tui/page.h"

enum { LABEL_WIDTH = 16 };

static void fill(UNUSED struct app *app, UNUSED struct view *view)
{
}

static bool act(UNUSED struct app *app, struct view *view, enum action action)
{
	return scroll_move(view->state, action);
}

static void draw_help(struct app *app, struct view *view, struct rect area)
{
	struct page page = page_begin(view->state, area, LABEL_WIDTH);
	enum view_id below = vec_last(&app->history)->view;

	for (const struct binding *binding = bindings; binding < bindings + binding_count; binding++) {
		if (binding->label)
			page_entry(&page, ink(INK_ACCENT), binding->label,
			           ink(binding_applies(binding, below) ? INK_PLAIN : INK_FAINT), binding->help);
		else
			page_heading(&page, binding->help);
	}
	page_end(&page);
}

const struct view_ops help_ops = { .state_size = sizeof(struct scroll), .fill = fill, .draw = draw_help, .act = act };
