/* A view of some or all of the report's sections. The view's list has a row for each item, for moving and searching. */
#include <string.h>

#include "analyzer/sections/sections.h"
#include "gui-tui/tui/app.h"
#include "gui-tui/tui/section_draw.h"

enum { ROWS_AMONG_ALL_SECTIONS = 10, ROWS_IN_OWN_VIEW = 100000 };

struct sections_view {
	struct document document;
	VEC(struct grid *) grids;
	VEC(struct item) items;
	int top; /* the first line on the screen */

	/* The one table that the user has sorted */
	uint64_t sorted_key;
	int sorted_column;
	bool reversed;
};

/* While a view is filled */
struct filling {
	struct view *view;
	uint64_t block_key;
	struct item next; /* what is known of the next item */
};

static void add_item(struct filling *filling, struct list_row entry)
{
	struct sections_view *state = filling->view->state;

	filling->next.follows_gap &= state->items.count > 0;
	vec_push(&state->items, filling->next);
	vec_push(&filling->view->list.rows, entry);
	filling->next = (struct item){ 0 };
}

static void add_words(struct filling *filling, struct paragraph paragraph)
{
	filling->next.paragraph = paragraph;
	add_item(filling, (struct list_row){ .key = hash_word(filling->block_key, filling->view->list.rows.count),
	                                     .name = paragraph.text });
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct sections_view *state = context;
	const struct grid *grid = *vec_last(&state->grids);
	size_t column = grid->columns.items[grid->sorted].index;
	const struct row *left = *(struct row *const *)a, *right = *(struct row *const *)b;
	int order = COMPARE(right->cells[column].value, left->cells[column].value);

	if (order == 0)
		order = strcasecmp(cell_words(state->document.report, &left->cells[column]),
		                   cell_words(state->document.report, &right->cells[column]));
	return (grid->reversed ? -order : order) ?: COMPARE(left->id, right->id);
}

static void add_rows(struct filling *filling, const struct grid *grid, const row_list *rows, uint64_t parent_key)
{
	const struct sections_view *state = filling->view->state;

	vec_for(row, rows) {
		struct list_row entry = { .key = hash_word(parent_key, (*row)->id), .name = "" };

		vec_for(column, &grid->columns) {
			const struct cell *cell = &(*row)->cells[column->index];

			if (cell->type == CELL_NAME || !*entry.name)
				entry.name = cell_words(state->document.report, cell);
			if (cell->type == CELL_SITE) {
				entry.site = cell->site->row_count > 0 ? cell->site : NULL;
				entry.where = &cell->site->where;
			}
		}
		filling->next.row = *row;
		filling->next.grid = grid;
		filling->next.is_child = rows != &grid->table->rows;
		add_item(filling, entry);
		add_rows(filling, grid, &(*row)->children, entry.key);
	}
}

static void add_grid(struct filling *filling, struct table *table)
{
	struct sections_view *state = filling->view->state;
	struct grid *grid = vec_push(&state->grids, xcalloc(1, sizeof(*grid)));
	const char *footer = table->rows.count > 0 ? table->footer : table->if_empty ?: "none";

	*grid = grid_of(table);
	grid->key = filling->block_key;
	if (grid->key == state->sorted_key && state->sorted_column < (int)grid->columns.count &&
	    table->rows.count > 0) {
		grid->sorted = state->sorted_column;
		grid->reversed = state->reversed;
		qsort_r(table->rows.items, table->rows.count, sizeof(struct row *), compare_rows, state);
	}
	filling->next.is_first_row = table->rows.count > 0;
	add_rows(filling, grid, &table->rows, grid->key);
	if (footer)
		add_words(filling, (struct paragraph){ .tone = TONE_FAINT, .text = footer });
}

static bool shows(const struct view_type *type, const char *key)
{
	for (size_t i = 0; i < LENGTH(type->sections) && type->sections[i]; i++)
		if (strcmp(type->sections[i], key) == 0)
			return true;
	return !type->sections[0];
}

static void add_section(struct filling *filling, const struct section *section)
{
	vec_for(block, &section->blocks) {
		size_t index = block - section->blocks.items;

		filling->block_key = hash_word(text_row_id(section->type->key), index);
		filling->next.follows_gap = index == 0 || block->follows_gap;
		if (index == 0)
			filling->next.heading =
				section->heading != section->type->heading ? section->heading : section->type->title;
		if (block->table)
			add_grid(filling, block->table);
		else
			add_words(filling, block->paragraph);
	}
}

static void add_inputs(struct filling *filling, const struct document *document)
{
	const struct report_options *options = &document->report->options;

	add_words(filling, (struct paragraph){ TONE_HINT, "command", .text = document->command });
	vec_for(trace, &options->traces)
		add_words(filling, (struct paragraph){ TONE_HINT, "trace", .text = *trace });
	if (options->baseline)
		add_words(filling, (struct paragraph){ TONE_HINT, "baseline", .text = options->baseline });
}

static void destroy(struct view *view)
{
	struct sections_view *state = view->state;

	vec_for(grid, &state->grids) {
		vec_free(&(*grid)->columns);
		free(*grid);
	}
	vec_free(&state->grids);
	vec_free(&state->items);
	document_destroy(&state->document);
}

/* Goes to the start of the next or previous table, wrapping around. */
static void step_to_table(struct view *view, bool forwards)
{
	const struct sections_view *state = view->state;
	size_t count = state->items.count, index = view->list.selected;

	do
		index = (index + (forwards ? 1 : count - 1)) % count;
	while (index != view->list.selected && !state->items.items[index].is_first_row);
	list_select(&view->list, index);
}

static void fill(struct app *app, struct view *view)
{
	struct sections_view *state = view->state;
	struct section_options options = { .sites_only = true };
	struct filling filling = { .view = view };
	bool shows_all = !view->type->sections[0];

	destroy(view);
	options.site_limit = shows_all ? ROWS_AMONG_ALL_SECTIONS : ROWS_IN_OWN_VIEW;
	for (size_t i = 0; i < section_type_count; i++)
		options.shown[i] = shows(view->type, section_types[i].key);
	document_build(&state->document, app_report(app), &options);

	list_clear(view->focus = &view->list, NULL);
	if (shows_all)
		add_inputs(&filling, &state->document);
	vec_for(section, &state->document.sections)
		if (shows(view->type, section->type->key) && section->blocks.count > 0)
			add_section(&filling, section);
	list_finish(&view->list);
	if (!shows_all && !view->list.pinned_key && state->items.count > 0 && !state->items.items[0].row)
		step_to_table(view, true);
}

static void draw(struct app *app, struct view *view, struct rect area)
{
	struct sections_view *state = view->state;
	struct rect nowhere = { .width = area.width };
	int start = 0, end = 0;

	for (size_t i = 0; i <= view->list.selected && i < state->items.count; i++)
		end = item_draw(app_report(app), &state->items.items[i], nowhere, start = end, false);
	state->top = MIN(MAX(state->top, end - area.height), start);
	view->list.page_rows = area.height / 2;

	int y = -state->top;

	for (size_t i = 0; i < state->items.count && y <= area.height; i++)
		y = item_draw(app_report(app), &state->items.items[i], area, y, i == view->list.selected);

	struct pen last_line = pen_at(area, area.height - 1);

	pen_text_right(&last_line, ink(INK_ACCENT), y > area.height ? glyph(GLYPH_DOWN) : "");
}

/* A baseline has ids of its own, so a diff selects a thread or a program by its name. */
static const char *owner_text(struct app *app, const char *id, const char *name, bool is_process)
{
	const char *text = app_report(app)->is_diff ? name : id;

	if (is_process)
		text = basename(app_text(app, "%.*s", (int)strcspn(text, " "), text));
	return app_text(app, "%s", text);
}

static void select_blocks(struct app *app, const struct filter *chosen, const char *name)
{
	struct filter filter = app->options.request.filter;

	if (chosen->process || chosen->thread) {
		filter.process = chosen->process ? owner_text(app, chosen->process, name, true) : NULL;
		filter.thread = chosen->thread ? owner_text(app, chosen->thread, name, false) : NULL;
		/* The page's waypoint stays, so that Esc undoes the selection. */
		if (app->current >= TAB_COUNT)
			app->current = vec_last(&app->history)->view;
	} else {
		filter.min_size = MAX(filter.min_size, chosen->min_size);
		filter.max_size = filter.has_max_size ? MIN(filter.max_size, chosen->max_size) : chosen->max_size;
		filter.has_max_size = true;
		app_go_to(app, VIEW_BOTTOM_UP);
		app_set_metric(app, METRIC_ALLOCATIONS);
		app->views[VIEW_BOTTOM_UP].list.pinned_key = 0;
	}
	app_set_filter(app, &filter);
}

static void change_order(struct view *view, const struct grid *grid, enum action action)
{
	struct sections_view *state = view->state;
	int count = (int)grid->columns.count;

	state->sorted_key = grid->key;
	state->reversed = action == ACTION_REVERSE && grid->sorted >= 0 && !grid->reversed;
	state->sorted_column = action == ACTION_SORT_RIGHT  ? (grid->sorted + 1) % count
	                       : action == ACTION_SORT_LEFT ? (MAX(grid->sorted, 0) + count - 1) % count
	                                                    : MAX(grid->sorted, 0);
	list_select(&view->list, view->list.selected);
	view->filled = false;
}

static bool act(struct app *app, struct view *view, enum action action)
{
	const struct sections_view *state = view->state;
	const struct list_row *entry = list_selection(&view->list);

	if (!entry)
		return false;

	const struct item *item = &state->items.items[view->list.selected];

	if (action == ACTION_LEFT || action == ACTION_RIGHT)
		step_to_table(view, action == ACTION_RIGHT);
	else if (item->row && (action == ACTION_SORT_LEFT || action == ACTION_SORT_RIGHT || action == ACTION_REVERSE))
		change_order(view, item->grid, action);
	else if (item->row && item->row->filter && action == ACTION_ENTER)
		select_blocks(app, item->row->filter, entry->name);
	else
		return false;
	return true;
}

const struct view_ops sections_ops = {
	.state_size = sizeof(struct sections_view), .fill = fill, .draw = draw, .act = act, .destroy = destroy
};
