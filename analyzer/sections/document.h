/*
 * What a report says, in no format: sections of paragraphs and tables. A section's builder computes it once, and each
 * renderer draws whatever it finds. A document borrows from its report, and no text in it is escaped.
 */
#pragma once
#include "analyzer/model/report.h"

enum tone { TONE_PLAIN, TONE_FAINT, TONE_FIGURE, TONE_GOOD, TONE_BAD, TONE_HINT };

enum cell_type {
	CELL_EMPTY,
	CELL_COUNT,    /* value */
	CELL_NUMBER,   /* value, with no thousands separators: a pid, a setting */
	CELL_BYTES,    /* value */
	CELL_RATE,     /* value: bytes per second */
	CELL_DURATION, /* value: milliseconds */
	CELL_SHARE,    /* value, out of `base` */
	CELL_TEXT,     /* text: xtrack's own words */
	CELL_NAME,     /* text: a command, path or other name from the traced program */
	CELL_SITE,     /* site */
	CELL_CALLERS,  /* frames: a site's nearest callers, innermost first */
	CELL_STACK,    /* frames: a whole stack, innermost first */
	CELL_SERIES,   /* series: bytes at equal steps through the run */
};

struct cell {
	enum cell_type type;
	enum tone tone;
	bool is_change;   /* shown with its sign */
	bool is_estimate; /* from samples */
	bool is_unknown;  /* the trace cannot tell: never shown as 0 */
	int64_t value;
	int64_t base;  /* the whole of a share, or what a change began from; 0 if there is none */
	int64_t error; /* of an estimate, at REPORT_CONFIDENCE_PERCENT; 0 if it is not known */
	union {
		const char *text;
		const struct site *site;
		const struct display_frame *frames;
		const int64_t *series;
	};
	size_t length; /* of `frames` or `series` */
};

typedef VEC(struct row *) row_list;

struct row {
	uint64_t id;                 /* tells it from its siblings, and is the same when a longer trace is read again */
	struct cell *cells;          /* one for each column, in child rows too */
	const char *tag;             /* "new" or "vanished"; may be NULL */
	const char *detail;          /* a line that says more; may be NULL */
	const char *note;            /* another, which may be long; may be NULL */
	const struct filter *filter; /* selects this row's blocks; may be NULL */
	row_list children;           /* parts of this row, such as its call paths */
};

struct column {
	const char *title; /* NULL: only JSON has it */
	const char *key;   /* in JSON; NULL: JSON leaves it out */
	bool is_optional;  /* a table that is short of room leaves it out */
	bool may_be_cut;   /* the last column's names may be shortened to fit the line */
	int width;         /* in text, where scripts rely on it; 0 to fit the cells */
};

/* How text draws a table. All but the grid have their subject in column 0, and show only `figure_column` beside it. */
enum table_layout {
	LAYOUT_GRID,     /* aligned columns */
	LAYOUT_ENTRIES,  /* a figure and a site, above the detail line and the children */
	LAYOUT_SUBLIST,  /* the same, belonging to the paragraph before */
	LAYOUT_SENTENCE, /* one line: each row's figure and detail, then the footer */
};

struct table {
	enum table_layout layout;
	const char *key; /* JSON has the rows as an array of this name; NULL: JSON leaves the table out */
	VEC(struct column) columns;
	row_list rows;
	size_t figure_column;    /* the one that matters most */
	bool has_bars;           /* each row gets a bar as long as its figure */
	bool hides_titles;       /* in text, where the rows explain themselves */
	bool is_spaced;          /* in text, an empty line parts the rows */
	enum metric stack_order; /* of the stacks that JSON lists under a site */
	const char *footer;      /* such as "and 3 more"; may be NULL */
	const char *if_empty;    /* said in place of no rows; may be NULL */
};

struct paragraph {
	enum tone tone;
	const char *label; /* "warning", "try", "exceeded"; NULL for plain prose */
	bool is_verdict;   /* the label judges `code`, and the paragraph is an item of a list */
	const char *code;  /* what the user typed or should type, shown before the text; may be NULL */
	const char *text;
	const struct finding *finding; /* NULL unless it tells one */
};

struct block {
	struct table *table; /* NULL: it is a paragraph */
	struct paragraph paragraph;
	bool follows_gap; /* it begins a new thought */
};

/* One step through nested, keyed data, for what JSON has released in a shape that is not a table. */
struct datum {
	enum datum_type {
		DATUM_OBJECT,
		DATUM_LINE, /* an object that is short enough for one line */
		DATUM_ARRAY,
		DATUM_END,
		DATUM_INT,
		DATUM_UINT,
		DATUM_REAL,
		DATUM_TEXT,  /* null if `text` is NULL */
		DATUM_FRAME, /* the members that say where `site` is */
		DATUM_SITE,  /* those, its costs, and its stacks by the metric in `value` */
		DATUM_COSTS, /* a member for each metric */
	} type;
	const char *key; /* NULL in an array, and for members */
	int64_t value;
	union {
		double real;
		const char *text;
		const struct site *site;
		const struct costs *costs;
	};
	const struct variances *variances; /* of `costs`; may be NULL */
	const struct process *process;     /* whose they are; may be NULL */
};

struct section {
	const struct section_type *type; /* its key, title and place: see sections.h */
	const char *heading;             /* the type's, unless the builder has a more exact one */
	VEC(struct block) blocks;        /* none if it has nothing to tell a reader */
	VEC(struct datum) data;

	/* For its builder */
	struct document *document;
	const struct report *report;
	const struct section_options *options;
	bool was_asked_for;
	bool gap_is_due;
};

struct document {
	const struct report *report;
	const char *title;            /* with the verdict: "Memory changes: budget exceeded" */
	const char *command;          /* that was recorded */
	const char *baseline_command; /* NULL unless it is a diff */
	VEC(struct section) sections; /* in reading order */
	VEC(void *) owned;
};

/* Reading */

/* A figure as text shows it: "+1.20M", "~300", "12.5%", "unknown". Empty for a cell that is no figure. */
struct short_text format_cell(const struct cell *cell);

static inline bool cell_is_figure(const struct cell *cell)
{
	return cell->type >= CELL_COUNT && cell->type <= CELL_SHARE;
}

/* Whether it has a paragraph or a row. */
bool section_has_content(const struct section *section);

/* Whether it is to be aligned as figures are. */
bool column_has_figures(const struct table *table, size_t column);

void document_destroy(struct document *document);

/* Building. Texts are borrowed, so they are constants, the report's, or from section_format(). */

/* The document frees the block, which is returned. */
void *section_own(struct section *section, void *block);
#define section_format(section, ...) ((const char *)section_own(section, xasprintf(__VA_ARGS__)))

void add_paragraph(struct section *section, struct paragraph paragraph);
#define add_prose(section, ...)                                                                                        \
	add_paragraph(section, (struct paragraph){ .text = section_format(section, __VA_ARGS__) })

/* The next block, if there is one, begins a new thought. */
void add_gap(struct section *section);

struct table *add_table(struct section *section, enum table_layout layout, const char *key);
struct column *add_column(struct table *table, const char *title, const char *key); /* valid until the next */

/* A table of two columns, which JSON leaves out. */
struct table *add_list(struct section *section, enum table_layout layout, const char *subject, const char *figure);

/* `parent` is NULL for a row of the table itself. Cells beyond those given are empty. */
struct row *add_row_of(struct table *table, struct row *parent, uint64_t id, const struct cell *cells, size_t count);
#define add_row(table, parent, id, ...)                                                                                \
	add_row_of(table, parent, id, (struct cell[]){ __VA_ARGS__ }, LENGTH(((struct cell[]){ __VA_ARGS__ })))

#define FIGURE_CELL(cell_type, figure) ((struct cell){ .type = (cell_type), .value = (int64_t)(figure) })
#define TEXT_CELL(words) ((struct cell){ .type = CELL_TEXT, .text = (words) })
#define NAME_CELL(name) ((struct cell){ .type = CELL_NAME, .text = (name) })
#define SITE_CELL(where) ((struct cell){ .type = CELL_SITE, .site = (where) })
#define EMPTY_CELL ((struct cell){ .type = CELL_EMPTY })

/* A count or a size, as suits the metric. */
struct cell metric_cell(enum metric metric, int64_t value);

/* The same for a cost of the report: a change in a diff, and an estimate or unknown if it is. */
struct cell cost_cell(const struct report *report, enum metric metric, int64_t value);

/* Gives the row a copy of the filter. */
void set_row_filter(struct section *section, struct row *row, struct filter filter);

/* Row ids. A site's own id depends on which other sites there are. */
uint64_t text_row_id(const char *text);
uint64_t site_row_id(const struct site *site);

#define add_datum(section, datum_type, ...)                                                                            \
	vec_push(&(section)->data, (struct datum){ .type = (datum_type), __VA_ARGS__ })
#define data_begin(section, datum_type, name) add_datum(section, datum_type, .key = (name))
#define data_end(section) add_datum(section, DATUM_END, .key = NULL)
#define data_int(section, name, number) add_datum(section, DATUM_INT, .key = (name), .value = (number))
#define data_uint(section, name, number) add_datum(section, DATUM_UINT, .key = (name), .value = (int64_t)(number))
#define data_real(section, name, number) add_datum(section, DATUM_REAL, .key = (name), .real = (number))
#define data_text(section, name, words) add_datum(section, DATUM_TEXT, .key = (name), .text = (words))
void data_texts(struct section *section, const char *name, const word_list *texts);
