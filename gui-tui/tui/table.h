/* Rows with a selection, sortable columns and search. Rows are named by keys, so a selection outlives a reload. */
#pragma once
#include "analyzer/model/report.h"
#include "gui-tui/tui/keys.h"
#include "gui-tui/tui/paint.h"

/* The slots of a row's values. The metrics come first. */
enum field { FIELD_SELF = METRIC_COUNT, FIELD_GROWTH, FIELD_AMOUNT, FIELD_ORDER, FIELD_COUNT };

enum column_kind {
	COLUMN_COUNT,
	COLUMN_BYTES,
	COLUMN_RATE,
	COLUMN_UNKNOWN, /* a cost that the trace does not have */
	COLUMN_SHARE,   /* of `whole`, as a percentage and a bar */
	COLUMN_NAME,
	COLUMN_LABEL, /* the name too, but sorted by its field */
	COLUMN_LOCATION,
};

struct column {
	const char *title;
	enum column_kind kind;
	int field;
	int spare;      /* when room is short the highest goes first; 0 always stays, as does the sorted column */
	bool is_change; /* signed and coloured */
	int64_t whole;
	int width; /* set by table_finish() */
};

enum fold { FOLD_NONE, FOLD_LEAF, FOLD_CLOSED, FOLD_OPEN };

struct row {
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

typedef VEC(struct row) row_list;

struct table {
	struct column columns[MAX_COLUMNS];
	int column_count;
	row_list rows;
	struct names texts; /* of table_text() */
	const char *when_empty;

	/* Until the user picks a column, the order is the view's. Ties go by `tie_field`. */
	bool sort_is_chosen, reversed;
	int sort_column, tie_field;
	enum column_kind chosen_kind;
	int chosen_field;

	uint64_t pinned_key; /* the row that the user went to; 0 to stay on the first */
	size_t selected, top;
	int page_rows;
};

/* To fill a table: clear it, add columns, table_sort_by(), push rows, table_sort() and table_finish(). */
void table_clear(struct table *table, const char *when_empty);
void table_add_column(struct table *table, struct column column);
void table_sort_by(struct table *table, int field, int tie_field);
void table_sort(const struct table *table, row_list *rows);
void table_finish(struct table *table);
void table_destroy(struct table *table);

/* A text that lives until the table is cleared. */
const char *table_text(struct table *table, const char *format, ...) PRINTF_LIKE(2);

/* NULL if there are no rows. */
const struct row *table_selection(const struct table *table);
void table_select(struct table *table, size_t index);
bool table_select_key(struct table *table, uint64_t key);

/* These return whether the action was theirs. After a change of order, fill the table again. */
bool table_move(struct table *table, enum action action);
bool table_change_order(struct table *table, enum action action);

/* Sorts by that field from the next filling on, as if the user had picked its column. */
void table_choose_field(struct table *table, int field);

bool row_matches(const struct row *row, const char *search);

/* Goes to the first, next or previous match, wrapping around. */
bool table_find(struct table *table, const char *search, enum action action);

/* The header takes one row. `focused` says whether the selection shows. */
void table_draw(struct table *table, struct rect area, const char *search, bool focused);

/* The text of a cell that holds a number. */
struct short_text column_format(const struct column *column, int64_t value);

/* "file.c:12", or the module's name, without folders. */
struct location_text {
	char text[256];
};
struct location_text format_location(const struct display_frame *where);
