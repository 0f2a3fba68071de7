/* Flame Graph: the top-down tree as boxes, with the root at the top. */
#include <math.h>

#include "gui-tui/tui/outline.h"
#include "gui-tui/tui/rows.h"

/* A search zooms in until its match is at least this part of the width. */
enum { READABLE_SHARE_DIVISOR = 8, SCROLL_MARGIN = 3 };

struct box {
	uint32_t node;
	double left, right; /* in columns */
};

typedef VEC(struct box) box_list;

struct flame {
	struct app *app;
	struct call_tree *tree;
	VEC(uint64_t) path; /* the keys from the root to the selection, which find it again after a reload */
	uint32_t selected;
	uint32_t zoom_depth; /* the selection's ancestor at this depth fills the width */
	uint32_t top_depth;
	int width, height;
	struct list_row row;
};

static const struct call_node *node_of(const struct flame *flame, uint32_t node)
{
	return &flame->tree->nodes.items[node];
}

static int64_t weight_of(const struct flame *flame, uint32_t node)
{
	return node_of(flame, node)->costs.total.weight[flame->app->metric];
}

static uint32_t ancestor_at(const struct flame *flame, uint32_t node, uint32_t depth)
{
	while (node_of(flame, node)->depth > depth)
		node = node_of(flame, node)->parent;
	return node;
}

static ranking children_of(void *context, uint32_t node)
{
	const struct flame *flame = context;

	return call_tree_heaviest(flame->tree, node, flame->app->metric);
}

static void select_node(struct flame *flame, uint32_t node)
{
	flame->selected = node;
	flame->zoom_depth = MIN(flame->zoom_depth, node_of(flame, node)->depth);
	flame->row = (struct list_row){ .name = "all" };
	if (node != 0)
		flame->row = row_of_calls(flame->app, &node_of(flame, node)->costs,
		                          call_tree_where(flame->tree, node, flame->app->metric));
}

/* Each key stands alone here: siblings differ by name. */
static void remember_path(struct flame *flame)
{
	flame->path.count = 0;
	vec_extend(&flame->path, node_of(flame, flame->selected)->depth);
	for (uint32_t node = flame->selected; node != 0; node = node_of(flame, node)->parent)
		flame->path.items[node_of(flame, node)->depth - 1] = key_of_child(flame->tree, 0, node);
}

static void fill(struct app *app, struct view *view)
{
	struct flame *flame = view->state;
	uint32_t node = 0;

	flame->app = app;
	flame->tree = &app->snapshot->trees[CALLS_TOP_DOWN];
	for (size_t depth = 0; depth < flame->path.count && node_of(flame, node)->depth == depth; depth++) {
		AUTO_FREE ranking children = children_of(flame, node);

		vec_for(child, &children)
			if (key_of_child(flame->tree, 0, *child) == flame->path.items[depth])
				node = *child;
	}
	select_node(flame, node);
}

static int first_column(const struct box *box)
{
	return (int)lround(box->left);
}

static int columns_of(const struct box *box)
{
	return (int)lround(box->right) - first_column(box);
}

/* Replaces a level's boxes with their children. Those narrower than a column are left out, unless selected. */
static void step_down(struct flame *flame, box_list *boxes, uint32_t depth)
{
	uint32_t on_path = ancestor_at(flame, flame->selected, depth);
	box_list below = { 0 };

	if (depth <= flame->zoom_depth) {
		boxes->count = 0;
		vec_push(boxes, (struct box){ on_path, 0, flame->width });
		return;
	}
	vec_for(box, boxes) {
		AUTO_FREE ranking children = children_of(flame, box->node);
		double left = box->left, scale = (box->right - left) / (double)MAX(weight_of(flame, box->node), 1);

		vec_for(child, &children) {
			struct box next = { *child, left,
				            fmin(left + (double)weight_of(flame, *child) * scale, box->right) };

			if (next.right - next.left >= 1 || *child == on_path)
				vec_push(&below, next);
			left = next.right;
		}
	}
	vec_free(boxes);
	*boxes = below;
}

static box_list level_at(struct flame *flame, uint32_t depth)
{
	box_list boxes = { 0 };

	for (uint32_t level = MIN(depth, flame->zoom_depth); level <= depth; level++)
		step_down(flame, &boxes, level);
	return boxes;
}

static struct ink ink_of_box(const struct flame *flame, uint32_t node, const struct display_frame *where)
{
	const struct app *app = flame->app;
	int64_t net = node_of(flame, node)->costs.total.net[app->metric];

	if (node != 0 && frame_matches(where, app->search))
		return ink(INK_MATCH);
	if (app_report(app)->is_diff)
		return ink_of_flame_change((double)net / (double)MAX(weight_of(flame, node), 1));
	return ink_of_flame(key_of_text(where->function) >> 8, where->is_user);
}

static void draw_box(const struct flame *flame, const struct box *box, struct pen line)
{
	const struct report *report = app_report(flame->app);
	const struct display_frame *where = call_tree_where(flame->tree, box->node, flame->app->metric);
	struct ink colour = ink_of_box(flame, box->node, where);
	int64_t net = node_of(flame, box->node)->costs.total.net[flame->app->metric];

	pen_take(&line, MIN(first_column(box), flame->width - 1));
	line.selected = box->node == flame->selected;

	struct pen pen = pen_take(&line, MAX(columns_of(box), 1)), background = pen;

	pen_repeat(&background, colour, theme_has_colour() || pen.selected ? " " : "_", pen_room(&pen));
	pen_repeat(&pen, colour, theme_has_utf8() && theme_has_colour() ? "▏" : "|", 1);
	if (pen_room(&pen) < 2)
		return;
	if (report->is_diff && net != 0)
		pen_text(&pen, colour, net > 0 ? "+" : "-");
	pen_text(&pen, colour, box->node ? report_brief_name(report, where->function_id) : "all");
}

static void draw_figures(struct app *app, const struct flame *flame, struct pen pen)
{
	int64_t net = node_of(flame, flame->selected)->costs.total.net[app->metric];
	struct cell cost = cost_cell(app_report(app), app->metric, net);
	double percent = 100 / (double)weight_of(flame, 0);

	cost.is_estimate = false; /* the title says so */
	pen_print(&pen, cost.is_change ? ink_of_change(net) : ink(INK_STRONG), " %s", format_figure(&cost).text);
	pen_print(&pen, ink(INK_FAINT), " %s, %.1f%% of all%s", metrics[app->metric].name,
	          (double)weight_of(flame, flame->selected) * percent, cost.is_change ? " change" : "");
	if (flame->zoom_depth > 0)
		pen_text(&pen, ink(INK_ACCENT), "   zoomed");
	if (*app->search && !app->typing_search)
		pen_print(&pen, ink(INK_PLAIN), "   matches hold %.1f%%",
		          (double)app_call_search(app)->matched.total.weight[app->metric] * percent);
	if (flame->top_depth > 0)
		pen_print(&pen, ink(INK_FAINT), "   %s %u more", glyph(GLYPH_UP), flame->top_depth);
}

static void scroll_to_selection(struct flame *flame)
{
	uint32_t depth = node_of(flame, flame->selected)->depth, height = MAX(flame->height, 1);
	uint32_t margin = MIN(height / 3, SCROLL_MARGIN);

	flame->top_depth = MIN(flame->top_depth, depth - MIN(depth, margin));
	if (depth + margin >= flame->top_depth + height)
		flame->top_depth = depth + margin + 1 - height;
}

static void draw(struct app *app, struct view *view, struct rect area)
{
	struct flame *flame = view->state;
	struct pen figures = pen_at(rect_take_top(&area, 1), 0);

	flame->width = area.width;
	flame->height = area.height;
	if (weight_of(flame, 0) <= 0) {
		pen_print(&figures, ink(INK_FAINT), " No stack %s '%s'. m switches the cost.",
		          app_report(app)->is_diff ? "differs in" : "counts for", metrics[app->metric].name);
		return;
	}
	scroll_to_selection(flame);
	draw_figures(app, flame, figures);

	AUTO_FREE box_list boxes = level_at(flame, flame->top_depth);

	for (int line = 0; line < area.height; line++) {
		/* Backwards, so that a selected sliver is not covered by the box after it. */
		for (size_t i = boxes.count; i-- > 0;)
			draw_box(flame, &boxes.items[i], pen_at(area, line));
		step_down(flame, &boxes, flame->top_depth + line + 1);
	}
}

/* Siblings come first, however thin, so that every box can be reached. */
static uint32_t neighbour(struct flame *flame, int step)
{
	const struct call_node *selected = node_of(flame, flame->selected);
	uint32_t depth = selected->depth, found = flame->selected;

	if (depth == 0)
		return 0;

	AUTO_FREE ranking siblings = children_of(flame, selected->parent);
	AUTO_FREE box_list boxes = level_at(flame, depth);

	for (size_t i = 0; i < boxes.count; i++)
		if (boxes.items[i].node == flame->selected && i + step < boxes.count)
			found = boxes.items[i + step].node;
	for (size_t i = 0; i < siblings.count; i++)
		if (siblings.items[i] == flame->selected && i + step < siblings.count)
			found = siblings.items[i + step];
	return found;
}

static uint32_t heaviest_below(struct flame *flame, uint32_t node, size_t levels)
{
	for (bool goes_on = true; goes_on && levels > 0; levels--) {
		AUTO_FREE ranking children = children_of(flame, node);

		goes_on = children.count > 0;
		node = goes_on ? children.items[0] : node;
	}
	return node;
}

static bool find(struct app *app, struct flame *flame, enum action action)
{
	struct outline_search search = {
		flame->tree, app_call_search(app), app->search, app->metric, children_of, flame
	};
	uint32_t found = outline_find(&search, flame->selected, action);

	if (!found)
		return false;
	flame->zoom_depth = 0;
	while (weight_of(flame, ancestor_at(flame, found, flame->zoom_depth)) / READABLE_SHARE_DIVISOR >
	       weight_of(flame, found))
		flame->zoom_depth++;
	select_node(flame, found);
	return true;
}

/* Out to the nearest ancestor that is wider, since one of the same width would look no different. */
static void zoom_out(struct flame *flame)
{
	uint32_t node = ancestor_at(flame, flame->selected, flame->zoom_depth);
	int64_t weight = weight_of(flame, node);

	while (node != 0 && weight_of(flame, node) == weight)
		node = node_of(flame, node)->parent;
	flame->zoom_depth = weight_of(flame, node) == weight_of(flame, 0) ? 0 : node_of(flame, node)->depth;
}

static bool move(struct flame *flame, enum action action)
{
	uint32_t depth = node_of(flame, flame->selected)->depth;
	size_t levels = action == ACTION_UP || action == ACTION_DOWN      ? 1
	                : action == ACTION_FIRST || action == ACTION_LAST ? SIZE_MAX
	                                                                  : (size_t)flame->height;

	if (action == ACTION_UP || action == ACTION_PAGE_UP || action == ACTION_FIRST)
		select_node(flame, ancestor_at(flame, flame->selected, depth - MIN(levels, depth)));
	else if (action == ACTION_DOWN || action == ACTION_PAGE_DOWN || action == ACTION_LAST)
		select_node(flame, heaviest_below(flame, flame->selected, levels));
	else if (action == ACTION_LEFT || action == ACTION_RIGHT)
		select_node(flame, neighbour(flame, action == ACTION_LEFT ? -1 : 1));
	else
		return false;
	return true;
}

static bool act(struct app *app, struct view *view, enum action action)
{
	struct flame *flame = view->state;

	if (action == ACTION_ENTER) {
		flame->zoom_depth = node_of(flame, flame->selected)->depth;
		flame->top_depth = flame->zoom_depth;
	} else if (action == ACTION_BACK && flame->zoom_depth > 0 && !*app->search) {
		zoom_out(flame);
	} else if (!(is_find(action) ? find(app, flame, action) : move(flame, action))) {
		return false;
	}
	remember_path(flame);
	return true;
}

static const struct list_row *selection(struct view *view)
{
	return &((struct flame *)view->state)->row;
}

static void destroy(struct view *view)
{
	vec_free(&((struct flame *)view->state)->path);
}

const struct view_ops flame_ops = {
	.state_size = sizeof(struct flame),
	.fill = fill,
	.draw = draw,
	.act = act,
	.selection = selection,
	.destroy = destroy,
};
