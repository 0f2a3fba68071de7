/* Caller/Callee: every function, and below it who calls the selected one and what that calls. */
#include "gui-tui/tui/outline.h"
#include "gui-tui/tui/rows.h"

enum pane { PANE_FUNCTIONS, PANE_CALLERS, PANE_CALLEES, PANE_COUNT };

struct calls_view {
	struct list neighbours[PANE_COUNT]; /* the functions are in the view's own list */
	enum pane pane;
	uint64_t key_shown; /* of the function whose neighbours they hold */
};

static struct list *list_of(struct view *view, enum pane pane)
{
	return pane == PANE_FUNCTIONS ? &view->list : &((struct calls_view *)view->state)->neighbours[pane];
}

static struct list_row function_row(const struct app *app, uint32_t function, const struct call_group *costs)
{
	const struct snapshot *snapshot = app->snapshot;
	const struct call_group *own = &snapshot->calls.functions.items[function];
	struct list_row row = row_of_calls(app, costs, call_group_where(&snapshot->graph, own, app->metric));

	row.id = function;
	row.key = key_of_text(row.where->function);
	return row;
}

static void fill_neighbours(const struct app *app, struct list *list, const struct list_row *of, bool callers)
{
	list_clear(list, callers ? "None: stacks start here." : "None: it calls the allocator itself.");
	add_cost_columns(app, list, false);
	list_add_column(list, (struct list_column){ callers ? "Called by" : "Calls", CELL_NAME, .field = FIELD_NAME });
	list_add_column(list, (struct list_column){ "Location", CELL_SITE, FIELD_LOCATION, .spare = 1 });
	list_sort_by(list, app->metric, METRIC_ALLOCATIONS);
	vec_for(edge, &app->snapshot->calls.edges) {
		if (!of || (callers ? edge->callee : edge->caller) != of->id)
			continue;

		struct list_row row = function_row(app, callers ? edge->caller : edge->callee, &edge->costs);

		if (callers)
			row.where = call_group_where(&app->snapshot->graph, &edge->costs, app->metric);
		vec_push(&list->rows, row);
	}
	list_sort(list, &list->rows);
	list_finish(list);
}

static void follow_selection(const struct app *app, struct view *view, bool stale)
{
	struct calls_view *state = view->state;
	const struct list_row *row = list_selection(&view->list);
	uint64_t key = row ? row->key : 0;

	for (enum pane pane = PANE_CALLERS; pane < PANE_COUNT && (stale || key != state->key_shown); pane++) {
		if (key != state->key_shown)
			state->neighbours[pane].pinned_key = 0;
		fill_neighbours(app, &state->neighbours[pane], row, pane == PANE_CALLERS);
	}
	state->key_shown = key;
	if (list_of(view, state->pane)->rows.count == 0)
		state->pane = PANE_FUNCTIONS;
	view->focus = list_of(view, state->pane);
}

static void fill(struct app *app, struct view *view)
{
	const struct call_table *calls = &app->snapshot->calls;
	struct list *list = &view->list;

	list_clear(list, nothing_to_show(app));
	add_cost_columns(app, list, true);
	add_code_columns(list, "Function");
	add_share_column(app, list);
	list_sort_by(list, app->metric, METRIC_ALLOCATIONS);
	vec_for(function, &calls->functions)
		vec_push(&list->rows, function_row(app, function - calls->functions.items, function));
	list_sort(list, &list->rows);
	list_finish(list);
	follow_selection(app, view, true);
}

static void draw(struct app *app, struct view *view, struct rect area)
{
	struct calls_view *state = view->state;
	struct rect callees = rect_take_bottom(&area, area.height * 2 / 5);
	struct rect callers = rect_take_left(&callees, callees.width / 2), divider = rect_take_left(&callees, 1);
	const struct rect areas[PANE_COUNT] = { area, callers, callees };

	follow_selection(app, view, false);
	for (enum pane pane = 0; pane < PANE_COUNT; pane++)
		list_draw(list_of(view, pane), areas[pane], app->search, pane == state->pane);
	for (int row = 0; row < divider.height; row++)
		paint_paragraph(divider, row, ink(INK_FAINT), glyph(GLYPH_BAR));
}

/* Empty panes are skipped. */
static void change_pane(struct view *view, int step)
{
	struct calls_view *state = view->state;

	list_select(&view->list, view->list.selected);
	do
		state->pane = (state->pane + step) % PANE_COUNT;
	while (state->pane != PANE_FUNCTIONS && list_of(view, state->pane)->rows.count == 0);
}

static bool act(struct app *app, struct view *view, enum action action)
{
	struct calls_view *state = view->state;
	const struct list_row *row = list_selection(view->focus);

	if (action == ACTION_ENTER && row && state->pane != PANE_FUNCTIONS) {
		app_go_to(app, VIEW_CALLS);
		list_select_key(&view->list, row->key);
	} else if (action == ACTION_ENTER || action == ACTION_LEFT || action == ACTION_RIGHT) {
		change_pane(view, action == ACTION_LEFT ? PANE_COUNT - 1 : 1);
	} else {
		return false;
	}
	follow_selection(app, view, false);
	return true;
}

static void destroy(struct view *view)
{
	for (enum pane pane = PANE_CALLERS; pane < PANE_COUNT; pane++)
		vec_free(&list_of(view, pane)->rows);
}

void show_function_callers(struct app *app, const struct display_frame *where)
{
	if (call_table_find(&app->snapshot->calls, where->function_id) == NO_FUNCTION) {
		app_say(app, "This function has no costs here.");
		return;
	}
	app_go_to(app, VIEW_CALLS);

	struct view *view = app_view(app, VIEW_CALLS);

	list_select_key(&view->list, key_of_text(where->function));
	((struct calls_view *)view->state)->pane = PANE_CALLERS;
	follow_selection(app, view, false);
}

const struct view_ops calls_ops = {
	.state_size = sizeof(struct calls_view), .fill = fill, .draw = draw, .act = act, .destroy = destroy
};
