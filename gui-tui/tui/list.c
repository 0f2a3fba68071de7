#include "gui-tui/tui/list.h"

#include <string.h>

#include "analyzer/views/call_search.h"

void list_clear(struct list *list, const char *when_empty)
{
	list->column_count = 0;
	list->rows.count = 0;
	list->when_empty = when_empty;
}

void list_add_column(struct list *list, struct list_column column)
{
	list->columns[list->column_count++] = column;
}

static int find_column(const struct list *list, int field)
{
	for (int i = 0; i < list->column_count; i++)
		if (list->columns[i].field == field && list->columns[i].kind != CELL_SHARE)
			return i;
	return -1;
}

void list_sort_by(struct list *list, int field, int tie_field)
{
	int column = list->sort_is_chosen ? find_column(list, list->chosen_field) : -1;

	if (column < 0)
		column = find_column(list, field);
	list->sort_column = MAX(column, 0);
	list->tie_field = tie_field;
}

static int compare_locations(const struct display_frame *left, const struct display_frame *right)
{
	if (!left || !right)
		return COMPARE(!left, !right);

	int order = strcmp(basename(*left->file ? left->file : left->module),
	                   basename(*right->file ? right->file : right->module));

	return order ? order : COMPARE(left->line, right->line);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct list *list = context;
	const struct list_column *column = &list->columns[list->sort_column];
	const struct list_row *left = a, *right = b;
	int order;

	if (column->kind == CELL_NAME)
		order = strcasecmp(left->name, right->name);
	else if (column->kind == CELL_SITE)
		order = compare_locations(left->where, right->where);
	else
		order = COMPARE(right->values[column->field], left->values[column->field]);
	if (order == 0)
		order = COMPARE(right->values[list->tie_field], left->values[list->tie_field]);
	if (order == 0)
		order = COMPARE(left->id, right->id);
	return list->reversed ? -order : order;
}

void list_sort(const struct list *list, list_rows *rows)
{
	if (rows->count > 1)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, (void *)list);
}

const struct list_row *list_selection(const struct list *list)
{
	return list->selected < list->rows.count ? &list->rows.items[list->selected] : NULL;
}

void list_select(struct list *list, size_t index)
{
	if (list->rows.count == 0)
		return;
	list->selected = MIN(index, list->rows.count - 1);
	list->pinned_key = list->rows.items[list->selected].key;
}

bool list_select_key(struct list *list, uint64_t key)
{
	vec_for(row, &list->rows) {
		if (row->key == key) {
			list_select(list, row - list->rows.items);
			return true;
		}
	}
	return false;
}

bool list_move(struct list *list, enum action action)
{
	size_t step = action == ACTION_UP || action == ACTION_DOWN ? 1 : MAX(list->page_rows, 1);

	if (action == ACTION_UP || action == ACTION_PAGE_UP)
		list_select(list, list->selected - MIN(step, list->selected));
	else if (action == ACTION_DOWN || action == ACTION_PAGE_DOWN)
		list_select(list, list->selected + step);
	else if (action == ACTION_FIRST || action == ACTION_LAST)
		list_select(list, action == ACTION_FIRST ? 0 : SIZE_MAX);
	else
		return false;
	return true;
}

bool list_change_order(struct list *list, enum action action)
{
	if (list->column_count == 0 ||
	    (action != ACTION_SORT_LEFT && action != ACTION_SORT_RIGHT && action != ACTION_REVERSE))
		return false;

	int step = action == ACTION_SORT_RIGHT ? 1 : action == ACTION_SORT_LEFT ? list->column_count - 1 : 0;

	do
		list->sort_column = (list->sort_column + step) % list->column_count;
	while (step != 0 && list->columns[list->sort_column].kind == CELL_SHARE);
	list->reversed = action == ACTION_REVERSE && !list->reversed;
	list->sort_is_chosen = true;
	list->chosen_field = list->columns[list->sort_column].field;
	return true;
}

void list_choose_field(struct list *list, int field)
{
	list->sort_is_chosen = true;
	list->reversed = false;
	list->chosen_field = field;
}

bool row_matches(const struct list_row *row, const char *search)
{
	return row->where ? frame_matches(row->where, search) : *search && strcasestr(row->name, search);
}

bool list_find(struct list *list, const char *search, enum action action)
{
	size_t count = list->rows.count;
	size_t index = action == ACTION_FIRST_MATCH ? count - 1 : list->selected;

	for (size_t tried = 0; tried < count; tried++) {
		index = (index + (action == ACTION_PREVIOUS_MATCH ? count - 1 : 1)) % count;
		if (row_matches(&list->rows.items[index], search)) {
			list_select(list, index);
			return true;
		}
	}
	return false;
}
