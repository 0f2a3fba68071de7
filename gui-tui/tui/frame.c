/* What surrounds every view: the title with its labels, the tabs, the status line and the key bar. */
#include <curses.h>
#include <stdio.h>
#include <string.h>

#include "gui-tui/tui/app.h"

enum { MIN_COLUMNS = 40, MIN_LINES = 10, MIN_SOURCE_LINES = 8, MIN_COMMAND_WIDTH = 12 };

/* Takes its room from the right. */
PRINTF_LIKE(3) static void draw_label(struct pen *pen, enum style style, const char *format, ...)
{
	char text[80];

	FORMAT_ARGUMENTS(text, format);

	struct pen badge = pen_take_right(pen, text_width(text, pen_room(pen)) + 2);

	pen_print(&badge, ink(style), " %s ", text);
	pen_take_right(pen, 1);
}

static void draw_trace_labels(struct pen *pen, const struct app *app)
{
	const struct report *report = app_report(app);
	const struct catalog *catalog = &report->profile.catalog;
	bool live = app_is_live(app);

	if (app->paused && report->profile.unfinished)
		draw_label(pen, INK_BADGE, "PAUSED");
	else if (live)
		draw_label(pen, INK_BADGE_GOOD, "LIVE %s", format_duration(report->profile.duration_ms).text);
	if (!report->complete && (!live || catalog->lost_events > 0))
		draw_label(pen, INK_BADGE_BAD, "INCOMPLETE");
	if (report->sampled)
		draw_label(pen, INK_BADGE, "SAMPLED");
	if (catalog->windowed || report->baseline.catalog.windowed)
		draw_label(pen, INK_BADGE, "WINDOWED");
	if (report->options.ledger == LEDGER_MAPPED)
		draw_label(pen, INK_SELECTED, "mapped memory");
}

static struct short_text bound_text(const struct time_bound *bound, const char *if_unset)
{
	struct short_text text = format_duration(bound->ms);

	if (!bound->set || bound->mark)
		snprintf(text.text, sizeof(text.text), "%s", bound->set ? bound->mark : if_unset);
	return text;
}

static void draw_filter_labels(struct pen *pen, const struct filter *filter)
{
	if (filter->from.set || filter->to.set)
		draw_label(pen, INK_SELECTED, "%s to %s", bound_text(&filter->from, "start").text,
		           bound_text(&filter->to, "end").text);
	if (filter->thread)
		draw_label(pen, INK_SELECTED, "thread %s", filter->thread);
	else if (filter->process)
		draw_label(pen, INK_SELECTED, "process %s", filter->process);
	if (filter->has_max_size)
		draw_label(pen, INK_SELECTED, "%s to %s", format_bytes((int64_t)filter->min_size).text,
		           format_bytes((int64_t)filter->max_size).text);
	else if (filter->min_size > 0)
		draw_label(pen, INK_SELECTED, "from %s", format_bytes((int64_t)filter->min_size).text);
	if (filter->function)
		draw_label(pen, INK_SELECTED, "under %s", filter->function);
}

/* The labels that qualify the figures come first, so they are the last to lose their room. */
static void draw_title(const struct app *app, struct pen pen)
{
	const struct report *report = app_report(app);
	const char *command = catalog_text(&report->profile.catalog, report->profile.catalog.command);

	draw_trace_labels(&pen, app);
	draw_filter_labels(&pen, &report->options.request.filter);
	if (report->is_diff)
		draw_label(&pen, INK_HEADER, "minus %s", basename(report->options.baseline));
	if ((app->loader.busy && !app->is_following) || app->must_reload)
		draw_label(&pen, INK_WARNING, "reading %u%%", app->must_reload ? 0 : app->loader.percent);
	if (pen_room(&pen) >= 2 * MIN_COMMAND_WIDTH)
		pen_text(&pen, ink(INK_ACCENT), " xtrack ");
	if (pen_room(&pen) >= MIN_COMMAND_WIDTH)
		pen_print(&pen, ink(INK_STRONG), " %s", *command ? command : report->options.traces.items[0]);
}

enum tab_names { NAMES_LONG, NAMES_SHORT, NAMES_NONE };

static const char *tab_name(const struct app *app, enum view_id id, enum tab_names names)
{
	if (id == app->current || names == NAMES_LONG)
		return view_types[id].name;
	return names == NAMES_SHORT ? view_types[id].short_name : "";
}

static int tabs_width(const struct app *app, enum tab_names names)
{
	int width = 1;

	for (enum view_id id = 0; id < TAB_COUNT; id++)
		width += (int)strlen(tab_name(app, id, names)) + (names == NAMES_NONE ? 2 : 3);
	return width;
}

static void draw_tabs(const struct app *app, struct pen pen)
{
	enum tab_names names = NAMES_LONG;

	while (names < NAMES_NONE && tabs_width(app, names) > pen_room(&pen))
		names++;
	for (enum view_id id = 0; id < TAB_COUNT; id++) {
		const char *name = tab_name(app, id, names);

		pen.selected = id == app->current || id == app->current + 1;
		pen_text(&pen, ink(INK_PLAIN), " ");
		pen.selected = id == app->current;
		pen_print(&pen, ink(INK_ACCENT), "%d", (id + 1) % TAB_COUNT);
		pen_print(&pen, ink(INK_FAINT), "%s%s", *name ? " " : "", name);
	}
	pen_text(&pen, ink(INK_PLAIN), pen.selected ? " " : "");
}

static void draw_selection(struct app *app, struct pen pen)
{
	const struct list_row *row = app_selection(app);
	const struct list *list = app->views[app->current].focus;
	char position[64];

	if (list && row) {
		snprintf(position, sizeof(position), " %zu/%zu ", list->selected + 1, list->rows.count);
		pen_text_right(&pen, ink(INK_FAINT), position);
	}
	if (!row || !row->where)
		return;

	const struct display_frame *where = row->where;
	struct location_text location = format_location(where);
	const char *function = report_short_name(app_report(app), where->function_id);
	int room = pen_room(&pen);
	bool path_fits = where->line && text_width(function, room) + text_width(where->file, room) + 12 < room;
	struct pen name = pen_take(&pen, MIN(text_width(function, room) + 1,
	                                     room - text_width(location.text, room / 2) - (int)strlen(" at ")));

	pen_print(&name, ink(INK_STRONG), " %s", function);
	if (path_fits)
		pen_print(&pen, ink(INK_FAINT), " at %s:%u", where->file, where->line);
	else if (*location.text)
		pen_print(&pen, ink(INK_FAINT), " %s %s", *where->file ? "at" : "in", location.text);
}

static void draw_status(struct app *app, struct pen pen)
{
	if (app->typing_search) {
		pen_print(&pen, ink(INK_STRONG), " /%s", app->search);
		pen_text(&pen, ink(INK_SELECTED), " ");
		pen_text_right(&pen, ink(INK_FAINT), "Enter finds, Esc cancels ");
		return;
	}
	if (*app->search) {
		pen_text_right(&pen, ink(INK_FAINT), " n: next ");
		pen_text_right(&pen, ink(INK_MATCH), app->search);
		pen_text_right(&pen, ink(INK_FAINT), " /");
	}
	draw_selection(app, pen);
}

static const char *word_of(const struct app *app, const struct binding *binding)
{
	return binding->meanings[0].action == ACTION_COST ? metrics[app->metric].name : binding->word;
}

static void draw_key(const struct app *app, struct pen *pen, const struct binding *binding, bool at_right)
{
	bool arrows = binding->meanings[0].action == ACTION_LEFT && theme_has_utf8();
	const char *label = arrows ? "←→" : binding->label, *word = word_of(app, binding);
	const char *prefix = word == binding->word ? "" : "cost:";
	int width = text_width(label, COLS) + (int)(strlen(prefix) + strlen(word)) + 3;
	struct ink strong = ink(INK_HEADER);

	if (width > pen_room(pen))
		return;

	struct pen part = at_right ? pen_take_right(pen, width) : pen_take(pen, width);

	strong.bold = true;
	strong.foreground = ink(INK_ACCENT).foreground;
	pen_print(&part, strong, " %s", label);
	pen_print(&part, ink(INK_HEADER), " %s%s", prefix, word);
}

/* Help and quit, which end the table, always keep their places at the right. */
static void draw_key_bar(const struct app *app, struct pen pen)
{
	const struct binding *pinned = bindings + binding_count - 2;

	pen_fill(pen, ink(INK_HEADER));
	draw_key(app, &pen, pinned + 1, true);
	draw_key(app, &pen, pinned, true);
	for (const struct binding *binding = bindings; binding < pinned; binding++)
		if (binding->word && binding_applies(binding, app->current))
			draw_key(app, &pen, binding, false);
}

/* A message covers as much of the view as it needs. */
static void draw_message(const struct app *app, struct rect area)
{
	struct rect text = { area.x + 1, area.y, area.width - 2, 0 };
	struct rect box = rect_take_bottom(&area, paint_paragraph(text, 0, ink(INK_WARNING), app->message));

	for (int row = 0; row < box.height; row++)
		pen_fill(pen_at(box, row), ink(INK_PLAIN));
	text.y = box.y;
	text.height = box.height;
	paint_paragraph(text, 0, ink(INK_WARNING), app->message);
}

static void draw_body(struct app *app, struct rect area)
{
	struct view *view = app_view(app, app->current);
	bool has_source = app->shows_source && action_of_key('s', app->current) == ACTION_SOURCE;
	int source_height = MIN(MAX(area.height / 3, MIN_SOURCE_LINES), area.height / 2);
	struct rect source = rect_take_bottom(&area, has_source ? source_height : 0);

	if (app->current >= TAB_COUNT)
		paint_rule(pen_at(rect_take_top(&area, 1), 0), ink(INK_ACCENT), view->type->name);
	if (view->filled)
		view->type->ops->draw(app, view, area);
	else
		paint_paragraph(area, 1, ink(INK_FAINT), " The trace is still being read for this view.");
	if (has_source) {
		const struct list_row *row = app_selection(app);

		source_draw(&app->source, source, row ? row->where : NULL,
		            app_report(app)->profile.catalog.started_unix_ms);
	}
}

static void draw_everything(struct app *app, struct rect area)
{
	draw_title(app, pen_at(rect_take_top(&area, 1), 0));
	draw_tabs(app, pen_at(rect_take_top(&area, 1), 0));
	draw_key_bar(app, pen_at(rect_take_bottom(&area, 1), 0));

	struct rect body = area, status = rect_take_bottom(&body, 1);

	draw_body(app, body);
	draw_status(app, pen_at(status, 0));
	draw_message(app, area);
}

void app_draw(struct app *app)
{
	struct rect screen = { 0, 0, COLS, LINES };
	struct pen first_line = pen_at(screen, 0);

	erase();
	if (!app->snapshot)
		pen_print(&first_line, ink(INK_PLAIN), " Reading %s: %u%%   (q quits)",
		          basename(app->options.traces.items[0]), app->loader.percent);
	else if (COLS < MIN_COLUMNS || LINES < MIN_LINES)
		paint_paragraph(screen, 0, ink(INK_PLAIN), "The terminal is too small: it takes 40x10. q quits.");
	else
		draw_everything(app, screen);
	refresh();
}
