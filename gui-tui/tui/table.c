#include "gui-tui/tui/table.h"

#include <stdio.h>
#include <string.h>

#include "analyzer/views/call_search.h"

void table_clear(struct table *table, const char *when_empty)
{
	table->column_count = 0;
	table->rows.count = 0;
	table->when_empty = when_empty;
	names_destroy(&table->texts);
	table->texts = (struct names){ 0 };
}

void table_destroy(struct table *table)
{
	table_clear(table, NULL);
	vec_free(&table->rows);
}

void table_add_column(struct table *table, struct column column)
{
	table->columns[table->column_count++] = column;
}

const char *table_text(struct table *table, const char *format, ...)
{
	char text[512];

	FORMAT_ARGUMENTS(text, format);
	return names_text(&table->texts, names_intern(&table->texts, text));
}

static bool holds_text(enum column_kind kind)
{
	return kind == COLUMN_NAME || kind == COLUMN_LOCATION;
}

/* Columns come and go with the data, so the user's choice is kept as what it holds, not as an index. */
static int find_column(const struct table *table, enum column_kind kind, int field)
{
	for (int i = 0; i < table->column_count; i++) {
		const struct column *column = &table->columns[i];

		if (holds_text(kind)
		            ? column->kind == kind
		            : !holds_text(column->kind) && column->kind != COLUMN_SHARE && column->field == field)
			return i;
	}
	return -1;
}

void table_sort_by(struct table *table, int field, int tie_field)
{
	int column = table->sort_is_chosen ? find_column(table, table->chosen_kind, table->chosen_field) : -1;

	if (column < 0)
		column = find_column(table, COLUMN_COUNT, field);
	table->sort_column = MAX(column, 0);
	table->tie_field = tie_field;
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
	const struct table *table = context;
	const struct column *column = &table->columns[table->sort_column];
	const struct row *left = a, *right = b;
	int order;

	if (column->kind == COLUMN_NAME)
		order = strcasecmp(left->name, right->name);
	else if (column->kind == COLUMN_LOCATION)
		order = compare_locations(left->where, right->where);
	else if (column->kind == COLUMN_LABEL)
		order = COMPARE(left->values[column->field], right->values[column->field]);
	else
		order = COMPARE(right->values[column->field], left->values[column->field]);
	if (order == 0)
		order = COMPARE(right->values[table->tie_field], left->values[table->tie_field]);
	if (order == 0)
		order = COMPARE(left->id, right->id);
	return table->reversed ? -order : order;
}

void table_sort(const struct table *table, row_list *rows)
{
	if (rows->count > 1)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, (void *)table);
}

const struct row *table_selection(const struct table *table)
{
	return table->selected < table->rows.count ? &table->rows.items[table->selected] : NULL;
}

void table_select(struct table *table, size_t index)
{
	if (table->rows.count == 0)
		return;
	table->selected = MIN(index, table->rows.count - 1);
	table->pinned_key = table->rows.items[table->selected].key;
}

bool table_select_key(struct table *table, uint64_t key)
{
	vec_for(row, &table->rows) {
		if (row->key == key) {
			table_select(table, row - table->rows.items);
			return true;
		}
	}
	return false;
}

bool table_move(struct table *table, enum action action)
{
	size_t step = action == ACTION_UP || action == ACTION_DOWN ? 1 : MAX(table->page_rows, 1);

	if (action == ACTION_UP || action == ACTION_PAGE_UP)
		table_select(table, table->selected - MIN(step, table->selected));
	else if (action == ACTION_DOWN || action == ACTION_PAGE_DOWN)
		table_select(table, table->selected + step);
	else if (action == ACTION_FIRST || action == ACTION_LAST)
		table_select(table, action == ACTION_FIRST ? 0 : SIZE_MAX);
	else
		return false;
	return true;
}

bool table_change_order(struct table *table, enum action action)
{
	if (table->column_count == 0 ||
	    (action != ACTION_SORT_LEFT && action != ACTION_SORT_RIGHT && action != ACTION_REVERSE))
		return false;

	int step = action == ACTION_SORT_RIGHT ? 1 : action == ACTION_SORT_LEFT ? table->column_count - 1 : 0;

	do
		table->sort_column = (table->sort_column + step) % table->column_count;
	while (step != 0 && table->columns[table->sort_column].kind == COLUMN_SHARE);
	table->reversed = action == ACTION_REVERSE && !table->reversed;
	table->sort_is_chosen = true;
	table->chosen_kind = table->columns[table->sort_column].kind;
	table->chosen_field = table->columns[table->sort_column].field;
	return true;
}

void table_choose_field(struct table *table, int field)
{
	table->sort_is_chosen = true;
	table->reversed = false;
	table->chosen_kind = COLUMN_COUNT;
	table->chosen_field = field;
}

bool row_matches(const struct row *row, const char *search)
{
	return row->where ? frame_matches(row->where, search) : *search && strcasestr(row->name, search);
}

bool table_find(struct table *table, const char *search, enum action action)
{
	size_t count = table->rows.count;
	size_t index = action == ACTION_FIRST_MATCH ? count - 1 : table->selected;

	for (size_t tried = 0; tried < count; tried++) {
		index = (index + (action == ACTION_PREVIOUS_MATCH ? count - 1 : 1)) % count;
		if (row_matches(&table->rows.items[index], search)) {
			table_select(table, index);
			return true;
		}
	}
	return false;
}
