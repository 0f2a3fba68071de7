/* Caller/Callee: every function, and below it who calls the selected one and what that calls. */
#include "gui-tui/tui/outline.h"
#include "gui-tui/tui/rows.h"

enum pane { PANE_FUNCTIONS, PANE_CALLERS, PANE_CALLEES, PANE_COUNT };

struct calls_view {
	struct table neighbours[PANE_COUNT]; /* the functions are in the view's own table */
	enum pane pane;
	uint64_t key_shown; /* of the function whose neighbours they hold */
};

static struct table *table_of(struct view *view, enum pane pane)
{
	return pane == PANE_FUNCTIONS ? &view->table : &((struct calls_view *)view->state)->neighbours[pane];
}

static struct row function_row(const struct app *app, uint32_t function, const struct call_group *costs)
{
	const struct snapshot *snapshot = app->snapshot;
	const struct call_group *own = &snapshot->calls.functions.items[function];
	struct row row = row_of_calls(app, costs, call_group_where(&snapshot->graph, own, app->metric));

	row.id = function;
	row.key = key_of_text(row.where->function);
	return row;
}

static void fill_neighbours(const struct app *app, struct table *table, const struct row *of, bool callers)
{
	const struct call_table *calls = &app->snapshot->calls;
	ranking edges = of ? (callers ? call_table_callers : call_table_callees)(calls, of->id) : (ranking){ 0 };

	table_clear(table, callers ? "None: stacks start here." : "None: it calls the allocator itself.");
	add_cost_columns(app, table, false);
	table_add_column(table, (struct column){ .title = callers ? "Called by" : "Calls", .kind = COLUMN_NAME });
	table_add_column(table, (struct column){ "Location", COLUMN_LOCATION, .spare = 1 });
	table_sort_by(table, app->metric, METRIC_ALLOCATIONS);
	vec_for(index, &edges) {
		const struct call_edge *edge = &calls->edges.items[*index];
		struct row row = function_row(app, callers ? edge->caller : edge->callee, &edge->costs);

		if (callers)
			row.where = call_group_where(&app->snapshot->graph, &edge->costs, app->metric);
		vec_push(&table->rows, row);
	}
	vec_free(&edges);
	table_sort(table, &table->rows);
	table_finish(table);
}

static void follow_selection(const struct app *app, struct view *view, bool stale)
{
	struct calls_view *state = view->state;
	const struct row *row = table_selection(&view->table);
	uint64_t key = row ? row->key : 0;

	for (enum pane pane = PANE_CALLERS; pane < PANE_COUNT && (stale || key != state->key_shown); pane++) {
		if (key != state->key_shown)
			state->neighbours[pane].pinned_key = 0;
		fill_neighbours(app, &state->neighbours[pane], row, pane == PANE_CALLERS);
	}
	state->key_shown = key;
	if (table_of(view, state->pane)->rows.count == 0)
		state->pane = PANE_FUNCTIONS;
	view->focus = table_of(view, state->pane);
}

static void fill(struct app *app, struct view *view)
{
	const struct call_table *calls = &app->snapshot->calls;
	struct table *table = &view->table;

	table_clear(table, nothing_to_show(app));
	add_cost_columns(app, table, true);
	add_code_columns(table, "Function");
	add_share_column(app, table);
	table_sort_by(table, app->metric, METRIC_ALLOCATIONS);
	vec_for(function, &calls->functions)
		vec_push(&table->rows, function_row(app, function - calls->functions.items, function));
	table_sort(table, &table->rows);
	table_finish(table);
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
		table_draw(table_of(view, pane), areas[pane], app->search, pane == state->pane);
	for (int row = 0; row < divider.height; row++) {
		struct pen pen = pen_at(divider, row);

		pen_text(&pen, ink(INK_FAINT), glyph(GLYPH_BAR));
	}
}

/* Empty panes are skipped. */
static void change_pane(struct view *view, int step)
{
	struct calls_view *state = view->state;

	table_select(&view->table, view->table.selected);
	do
		state->pane = (state->pane + step) % PANE_COUNT;
	while (state->pane != PANE_FUNCTIONS && table_of(view, state->pane)->rows.count == 0);
}

static bool act(struct app *app, struct view *view, enum action action)
{
	struct calls_view *state = view->state;
	const struct row *row = table_selection(view->focus);

	if (action == ACTION_ENTER && row && state->pane != PANE_FUNCTIONS) {
		app_go_to(app, VIEW_CALLS);
		table_select_key(&view->table, row->key);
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
		table_destroy(table_of(view, pane));
}

void show_function_callers(struct app *app, const struct display_frame *where)
{
	if (call_table_find(&app->snapshot->calls, where->function_id) == NO_FUNCTION) {
		app_say(app, "This function has no costs here.");
		return;
	}
	app_go_to(app, VIEW_CALLS);

	struct view *view = app_view(app, VIEW_CALLS);

	table_select_key(&view->table, key_of_text(where->function));
	((struct calls_view *)view->state)->pane = PANE_CALLERS;
	follow_selection(app, view, false);
}

const struct view_ops calls_ops = {
	.state_size = sizeof(struct calls_view), .fill = fill, .draw = draw, .act = act, .destroy = destroy
};
