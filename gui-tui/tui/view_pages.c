/* The two pages of text: the keys, and the notes on the trace. */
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

static void draw_notes(struct app *app, struct view *view, struct rect area)
{
	static const char *const levels[] = { "Incomplete", "Warning", "Note", "Hint" };
	const struct report *report = app_report(app);
	const struct catalog *catalog = &report->profile.catalog;
	struct page page = page_begin(view->state, area, LABEL_WIDTH * 3 / 4);
	struct ink label = ink(INK_ACCENT), plain = ink(INK_PLAIN);

	page_entry(&page, label, "Command", plain, catalog_text(catalog, catalog->command));
	vec_for(trace, &report->options.traces)
		page_entry(&page, label, "Trace", plain, *trace);
	if (report->is_diff)
		page_entry(&page, label, "Baseline", plain, report->options.baseline);
	if (report->suppressed_bytes != 0)
		page_entry(&page, label, "Suppressed", plain, format_bytes(report->suppressed_bytes).text);
	vec_for(finding, &report->findings) {
		page.row++;
		page_entry(&page, finding->level <= FINDING_WARNING ? ink(INK_WARNING) : label, levels[finding->level],
		           plain, finding->text);
	}
	page_end(&page);
}

const struct view_ops help_ops = { .state_size = sizeof(struct scroll), .fill = fill, .draw = draw_help, .act = act };
const struct view_ops notes_ops = { .state_size = sizeof(struct scroll), .fill = fill, .draw = draw_notes, .act = act };
