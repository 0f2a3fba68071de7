/* Bottom-Up and Top-Down. */
#include "gui-tui/tui/outline.h"
#include "gui-tui/tui/rows.h"

/* One key opens no more than this, which keeps it quick and the result readable. */
enum { MAX_PATH_LEVELS = 40, MAX_PATH_MEMBERS = 60000, JUMP_LEVELS = 12 };

struct tree_view {
	struct app *app;
	struct list *list;
	struct call_tree *tree;
	struct idmap *open;
};

static list_rows children_of(const struct tree_view *state, uint32_t parent, uint64_t parent_key)
{
	struct call_tree *tree = state->tree;
	list_rows rows = { 0 };

	call_tree_expand(tree, parent);
	for (uint32_t i = 0; i < tree->nodes.items[parent].child_count; i++) {
		uint32_t id = tree->nodes.items[parent].first_child + i;
		const struct call_node *node = &tree->nodes.items[id];
		struct list_row row =
			row_of_calls(state->app, &node->costs, call_tree_where(tree, id, state->app->metric));

		row.id = id;
		row.key = key_of_child(tree, parent_key, id);
		row.fold = !node->has_children                     ? FOLD_LEAF
		           : outline_is_open(state->open, row.key) ? FOLD_OPEN
		                                                   : FOLD_CLOSED;
		vec_push(&rows, row);
	}
	list_sort(state->list, &rows);
	return rows;
}

/* A chain of only children stays at one indentation, or a deep stack would leave the screen. */
static void push_children(const struct tree_view *state, list_rows *pending, const struct list_row *parent)
{
	AUTO_FREE list_rows children = children_of(state, parent->id, parent->key);
	const struct call_node *nodes = state->tree->nodes.items;
	bool is_chain = children.count == 1 && nodes[nodes[parent->id].parent].child_count == 1;

	for (size_t i = children.count; i-- > 0;) {
		children.items[i].indent =
			parent->indent + (parent->id != 0 && (!is_chain || nodes[parent->id].depth == 1));
		vec_push(pending, children.items[i]);
	}
}

static void open_node(const struct tree_view *state, uint32_t node)
{
	outline_set_open(state->open, key_of_node(state->tree, node), true);
}

/* With `while_single` it stops at the first fork. */
static void open_path(const struct tree_view *state, uint32_t node, int levels, bool while_single)
{
	for (size_t work = 0; levels > 0 && work < MAX_PATH_MEMBERS; levels--) {
		const struct call_node *opened = &state->tree->nodes.items[node];

		work += opened->expanded ? 0 : opened->member_count;

		AUTO_FREE ranking heaviest = call_tree_heaviest(state->tree, node, state->app->metric);

		opened = &state->tree->nodes.items[node];
		if (node != 0)
			open_node(state, node);
		node = opened->child_count == 1          ? opened->first_child
		       : heaviest.count && !while_single ? heaviest.items[0]
		                                         : 0;
		if (node == 0)
			return;
	}
}

static void fill(struct app *app, struct view *view)
{
	enum call_direction direction = view->type->variant;
	struct tree_view *state = view->state;
	struct list *list = view->focus = &view->list;
	bool was_filled = state->tree;
	AUTO_FREE list_rows pending = { 0 };

	*state = (struct tree_view){ app, list, &app->snapshot->trees[direction], &app->open[direction] };
	if (!was_filled && direction == CALLS_TOP_DOWN)
		open_path(state, 0, JUMP_LEVELS, false);
	list_clear(list, nothing_to_show(app));
	add_cost_columns(app, list, direction == CALLS_TOP_DOWN);
	add_code_columns(list, direction == CALLS_TOP_DOWN ? "Function, then its callees" : "Site, then its callers");
	add_share_column(app, list);
	list_sort_by(list, app->metric, METRIC_ALLOCATIONS);
	push_children(state, &pending, &(struct list_row){ 0 });
	while (pending.count > 0) {
		struct list_row row = pending.items[--pending.count];

		vec_push(&list->rows, row);
		if (row.fold == FOLD_OPEN)
			push_children(state, &pending, &row);
	}
	list_finish(list);
}

static void draw(struct app *app, struct view *view, struct rect area)
{
	list_draw(&view->list, area, app->search, true);
}

static void reveal(const struct tree_view *state, uint32_t node)
{
	state->list->pinned_key = key_of_node(state->tree, node);
	while ((node = state->tree->nodes.items[node].parent) != 0)
		open_node(state, node);
}

static ranking shown_children(void *context, uint32_t node)
{
	AUTO_FREE list_rows rows = children_of(context, node, 0);
	ranking ids = { 0 };

	vec_for(row, &rows)
		vec_push(&ids, row->id);
	return ids;
}

/* A new search prefers a row that is already there to one that is folded away. */
static bool find(struct app *app, struct tree_view *state, uint32_t from, enum action action)
{
	if (action == ACTION_FIRST_MATCH && list_find(state->list, app->search, action))
		return true;

	struct outline_search search = { state->tree, app_call_search(app), app->search,
		                         app->metric, shown_children,       state };
	uint32_t found = outline_find(&search, from, action);

	if (found)
		reveal(state, found);
	return found;
}

static void fold_or_go_up(const struct tree_view *state, const struct list_row *row)
{
	uint32_t parent = state->tree->nodes.items[row->id].parent;

	if (row->fold == FOLD_OPEN)
		outline_set_open(state->open, row->key, false);
	else if (parent != 0)
		reveal(state, parent);
}

static void fold_all(const struct tree_view *state, uint32_t node)
{
	while (state->tree->nodes.items[node].parent != 0)
		node = state->tree->nodes.items[node].parent;
	idmap_destroy(state->open);
	reveal(state, node);
}

static bool act_on_row(struct app *app, struct tree_view *state, const struct list_row *row, enum action action)
{
	bool opens = action == ACTION_ENTER || action == ACTION_RIGHT;

	if (is_find(action))
		return find(app, state, row->id, action);
	if (!opens && action != ACTION_LEFT && action != ACTION_EXPAND_PATH && action != ACTION_FOLD_ALL)
		return false;
	state->list->pinned_key = row->key;
	if (opens && row->fold == FOLD_CLOSED)
		open_path(state, row->id, MAX_PATH_LEVELS, true);
	else if (action == ACTION_RIGHT && row->fold == FOLD_OPEN)
		list_move(state->list, ACTION_DOWN);
	else if (action == ACTION_LEFT || (opens && row->fold == FOLD_OPEN))
		fold_or_go_up(state, row);
	else if (action == ACTION_EXPAND_PATH)
		open_path(state, row->id, MAX_PATH_LEVELS, false);
	else if (action == ACTION_FOLD_ALL)
		fold_all(state, row->id);
	return true;
}

static bool act(struct app *app, struct view *view, enum action action)
{
	const struct list_row *row = list_selection(&view->list);
	bool taken = row && act_on_row(app, view->state, row, action);

	view->filled = !taken;
	return taken;
}

void show_site_callers(struct app *app, const struct site *site)
{
	struct view *view = app_view(app, VIEW_BOTTOM_UP);

	if (!list_select_key(&view->list, key_of_site(site))) {
		app_say(app, "This site %s.", app_report(app)->is_diff ? "is as in the baseline" : "has no costs here");
		return;
	}
	open_path(view->state, list_selection(&view->list)->id, JUMP_LEVELS, false);
	view->list.top = view->list.selected;
	view->filled = false;
	app_go_to(app, VIEW_BOTTOM_UP);
}

const struct view_ops tree_ops = { .state_size = sizeof(struct tree_view), .fill = fill, .draw = draw, .act = act };
