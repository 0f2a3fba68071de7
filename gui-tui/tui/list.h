/* Rows with a selection, sortable columns and search. Rows are named by keys, so a selection outlives a reload. */
#pragma once
#include "analyzer/sections/document.h"
#include "gui-tui/tui/keys.h"
#include "gui-tui/tui/paint.h"

/* What a column holds. Those below FIELD_COUNT are the slots of a row's values, and the metrics come first. */
enum field {
	FIELD_SELF = METRIC_COUNT,
	FIELD_GROWTH,
	FIELD_AMOUNT,
	FIELD_ORDER,
	FIELD_COUNT,
	FIELD_NAME,
	FIELD_LOCATION
};

struct list_column {
	const char *title;
	enum cell_type kind; /* a figure, a share of `whole`, CELL_NAME, or CELL_SITE for the location */
	int field;
	int spare;      /* when room is short the highest goes first; 0 always stays, as does the sorted column */
	bool is_change; /* signed and coloured */
	bool is_unknown;
	int64_t whole;
	int width; /* set by list_finish() */
};

static inline bool is_text(const struct list_column *column)
{
	return column->field > FIELD_COUNT;
}

enum fold { FOLD_NONE, FOLD_LEAF, FOLD_CLOSED, FOLD_OPEN };

struct list_row {
	uint64_t key; /* not 0 */
	int64_t values[FIELD_COUNT];
	const char *name;
	const struct display_frame *where; /* NULL if it is not code */
	const struct site *site;
	uint32_t id; /* the view's own */
	uint16_t indent;
	uint8_t fold;
	uint8_t band; /* 1 + its band in the chart; 0 for none */
};

enum { MAX_COLUMNS = 10 };

typedef VEC(struct list_row) list_rows;

struct list {
	struct list_column columns[MAX_COLUMNS];
	int column_count;
	list_rows rows;
	const char *when_empty;

	/* Until the user picks a column, the order is the view's. Ties go by `tie_field`. */
	bool sort_is_chosen, reversed;
	int sort_column, tie_field;
	int chosen_field; /* not an index, since columns come and go with the data */

	uint64_t pinned_key; /* the row that the user went to; 0 to stay on the first */
	size_t selected, top;
	int page_rows;
};

/* To fill a list: clear it, add columns, list_sort_by(), push rows, list_sort() and list_finish(). */
void list_clear(struct list *list, const char *when_empty);
void list_add_column(struct list *list, struct list_column column);
void list_sort_by(struct list *list, int field, int tie_field);
void list_sort(const struct list *list, list_rows *rows);
void list_finish(struct list *list);

/* NULL if there are no rows. */
const struct list_row *list_selection(const struct list *list);
void list_select(struct list *list, size_t index);
bool list_select_key(struct list *list, uint64_t key);

/* These return whether the action was theirs. After a change of order, fill the list again. */
bool list_move(struct list *list, enum action action);
bool list_change_order(struct list *list, enum action action);

/* Sorts by that field from the next filling on, as if the user had picked its column. */
void list_choose_field(struct list *list, int field);

bool row_matches(const struct list_row *row, const char *search);

/* Goes to the first, next or previous match, wrapping around. */
bool list_find(struct list *list, const char *search, enum action action);

/* The header takes one row. `focused` says whether the selection shows. */
void list_draw(struct list *list, struct rect area, const char *search, bool focused);

/* As format_cell(), but brief about what is unknown. */
struct short_text format_figure(const struct cell *cell);

/* "file.c:12", or the module's name, without folders. */
struct location_text {
	char text[256];
};
struct location_text format_location(const struct display_frame *where);
