/* What keys do that is the same in every view. */
#include <curses.h>
#include <string.h>

#include "gui-tui/tui/app.h"
#include "gui-tui/tui/terminal.h"

void app_go_to(struct app *app, enum view_id id)
{
	const struct view *view = app_view(app, app->current);
	const struct list_row *row = view->filled ? list_selection(&view->list) : NULL;

	vec_push(&app->history, (struct waypoint){ app->current, row ? row->key : 0, app->options.request.filter });
	app->current = id;
}

static bool same_bound(const struct time_bound *a, const struct time_bound *b)
{
	return a->set == b->set && a->ms == b->ms && a->mark == b->mark;
}

/* Their texts are interned or come from the command line, so equal ones have one address. */
static bool same_filter(const struct filter *a, const struct filter *b)
{
	return a->process == b->process && a->thread == b->thread && a->function == b->function &&
	       same_bound(&a->from, &b->from) && same_bound(&a->to, &b->to) && a->min_size == b->min_size &&
	       a->has_max_size == b->has_max_size && a->max_size == b->max_size;
}

void app_set_filter(struct app *app, const struct filter *filter)
{
	app->must_reload |= !same_filter(&app->options.request.filter, filter);
	app->options.request.filter = *filter;
}

void app_set_metric(struct app *app, enum metric metric)
{
	if (metric == app->metric)
		return;
	app->metric = metric;
	for (enum view_id id = VIEW_BOTTOM_UP; id <= VIEW_CALLS; id++)
		list_choose_field(&app->views[id].list, metric);
	app_invalidate_views(app);
}

const struct call_search *app_call_search(struct app *app)
{
	if (!app->call_search.marks)
		call_search_init(&app->call_search, &app->snapshot->graph, app->search);
	return &app->call_search;
}

static void set_search_length(struct app *app, size_t length)
{
	app->search[length] = '\0';
	call_search_destroy(&app->call_search);
}

static void return_to_waypoint(struct app *app)
{
	struct waypoint waypoint = app->history.items[--app->history.count];
	struct view *view = &app->views[waypoint.view];

	app->current = waypoint.view;
	app_set_filter(app, &waypoint.filter);
	view->list.pinned_key = waypoint.pinned_key;
	view->filled = false;
}

static void go_back(struct app *app)
{
	if (*app->search && app->current < TAB_COUNT)
		set_search_length(app, 0);
	else if (app->history.count > 0)
		return_to_waypoint(app);
	else
		app->shows_source = false;
}

static void close_overlay(struct app *app)
{
	if (app->current >= TAB_COUNT)
		return_to_waypoint(app);
}

static void toggle_overlay(struct app *app, enum view_id overlay)
{
	bool was_shown = app->current == overlay;

	close_overlay(app);
	if (!was_shown)
		app_go_to(app, overlay);
}

static void switch_tab(struct app *app, enum action action, int key)
{
	close_overlay(app);
	if (action == ACTION_GO_TO_TAB)
		app->current = (key - '1' + TAB_COUNT) % TAB_COUNT;
	else
		app->current = (app->current + (action == ACTION_NEXT_TAB ? 1 : TAB_COUNT - 1)) % TAB_COUNT;
}

/* A list starts again from its top in a new order. A tree keeps its place. */
static void reorder(struct view *view, struct list *list)
{
	if (view->type->ops != &tree_ops)
		list->pinned_key = 0;
	view->filled = false;
}

static void switch_cost(struct app *app)
{
	struct view *view = &app->views[app->current];
	size_t index = 0;

	while (metrics_in_column_order[index] != app->metric)
		index++;
	do
		index = (index + 1) % METRIC_COUNT;
	while (!report_knows(app_report(app), metrics_in_column_order[index]));
	app_set_metric(app, metrics_in_column_order[index]);
	list_choose_field(&view->list, app->metric);
	reorder(view, &view->list);
}

static void edit_selection(struct app *app, const struct list_row *row)
{
	struct xt_error err;
	const struct display_frame *where = row ? row->where : NULL;
	const char *path = source_find(&app->source, where, &err);

	if (!path || !where || !terminal_edit(path, where->line, &err))
		app_say(app, "%s", err.text);
	source_forget(&app->source);
}

static void show_callers(struct app *app, const struct list_row *row, enum action action)
{
	if (row && row->site && action == ACTION_ENTER)
		show_site_callers(app, row->site);
	else if (row && row->where)
		show_function_callers(app, row->where);
	else
		app_say(app, "This row is not a place in the code.");
}

static void pause_or_resume(struct app *app)
{
	if (app_report(app)->profile.unfinished)
		app->paused = !app->paused;
	else
		app_say(app, "The trace is finished, so there is nothing to follow.");
}

static void act_on_app(struct app *app, enum action action, int key)
{
	switch (action) {
	case ACTION_ENTER:
	case ACTION_CALLERS:
		return show_callers(app, app_selection(app), action);
	case ACTION_BACK:
		return go_back(app);
	case ACTION_EDIT:
		return edit_selection(app, app_selection(app));
	case ACTION_COST:
		return switch_cost(app);
	case ACTION_THREADS:
		return toggle_overlay(app, VIEW_THREADS);
	case ACTION_NOTES:
		return toggle_overlay(app, VIEW_NOTES);
	case ACTION_HELP:
		return toggle_overlay(app, VIEW_HELP);
	case ACTION_PAUSE:
		return pause_or_resume(app);
	case ACTION_GO_TO_TAB:
	case ACTION_NEXT_TAB:
	case ACTION_PREVIOUS_TAB:
		return switch_tab(app, action, key);
	case ACTION_SOURCE:
		app->shows_source = !app->shows_source;
		break;
	case ACTION_SEARCH:
		set_search_length(app, 0);
		app->typing_search = true;
		break;
	case ACTION_LEDGER:
		app->options.ledger = app->options.ledger == LEDGER_HEAP ? LEDGER_MAPPED : LEDGER_HEAP;
		app->must_reload = true;
		break;
	case ACTION_CLEAR_FILTERS:
		app->history.count = 0;
		app_set_filter(app, &app->first_filter);
		break;
	default:
		break;
	}
}

static void perform(struct app *app, enum action action, int key)
{
	struct view *view = app_view(app, app->current);

	if (is_find(action) && !*app->search)
		return app_say(app, "Press / to search.");
	if (view->type->ops->act && view->type->ops->act(app, view, action))
		return;
	if (view->focus && list_move(view->focus, action))
		return;
	if (view->focus && list_change_order(view->focus, action))
		return reorder(view, view->focus);
	if (is_find(action) && !(view->focus && list_find(view->focus, app->search, action)))
		return app_say(app, "Nothing in this view matches '%s'.", app->search);
	act_on_app(app, action, key);
}

static size_t without_last_character(const char *text)
{
	size_t length = strlen(text);

	while (length > 0 && (text[--length] & 0xc0) == 0x80)
		;
	return length;
}

static void type_search(struct app *app, int key)
{
	enum { ERASE_LINE = 'U' & 0x1f };
	size_t length = strlen(app->search);

	if (key == '\r' || key == '\n' || key == KEY_ENTER) {
		app->typing_search = false;
		if (length > 0)
			perform(app, ACTION_FIRST_MATCH, key);
	} else if (key == KEY_ESCAPE || key == ERASE_LINE) {
		app->typing_search = key == ERASE_LINE;
		set_search_length(app, 0);
	} else if (action_of_key(key, app->current) == ACTION_BACK) {
		app->typing_search = length > 0;
		set_search_length(app, without_last_character(app->search));
	} else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof(app->search)) {
		app->search[length] = (char)key;
		set_search_length(app, length + 1);
	}
}

/* Whether the action only leads elsewhere, and so needs nothing of the view that it leaves. */
static bool leaves_view(enum action action)
{
	return action == ACTION_GO_TO_TAB || action == ACTION_NEXT_TAB || action == ACTION_PREVIOUS_TAB ||
	       action == ACTION_HELP || action == ACTION_NOTES;
}

static void handle_key(struct app *app, int key)
{
	enum action action = action_of_key(key, app->current);

	*app->message = '\0';
	if (app->typing_search)
		type_search(app, key);
	else if (action == ACTION_QUIT)
		app->quitting = true;
	else if (action == ACTION_REDRAW)
		clearok(curscr, true);
	else if (leaves_view(action))
		act_on_app(app, action, key);
	else if (action != ACTION_NONE && app_can_show(app, app->current))
		perform(app, action, key);
}

/* The first screen and the calls are never far off, so keys wait for them. A replay may take long. */
static bool must_wait(const struct app *app, int key)
{
	enum action action = action_of_key(key, app->current);

	if (!app->snapshot)
		return true;
	if (app->snapshot->stage >= STAGE_CALLS || app->typing_search || leaves_view(action))
		return false;
	return action == ACTION_ENTER || action == ACTION_CALLERS || !app_can_show(app, app->current);
}

void app_handle_waiting_keys(struct app *app)
{
	size_t left = 0;

	vec_for(key, &app->waiting_keys) {
		if (left > 0 || must_wait(app, *key))
			app->waiting_keys.items[left++] = *key;
		else
			handle_key(app, *key);
	}
	app->waiting_keys.count = left;
}

void app_handle_key(struct app *app, int key)
{
	bool is_searching = app->typing_search;

	if (key == KEY_RESIZE)
		return;
	vec_for(waiting, &app->waiting_keys)
		is_searching |= action_of_key(*waiting, VIEW_SUMMARY) == ACTION_SEARCH;
	if (!is_searching && action_of_key(key, app->current) == ACTION_QUIT) {
		app->quitting = true;
		return;
	}
	vec_push(&app->waiting_keys, key);
	app_handle_waiting_keys(app);
}
