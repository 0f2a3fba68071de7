/* The pieces that the text report is made of. Whatever they print is escaped. */
#pragma once
#include <stdio.h>

#include "analyzer/sections/sections.h"

enum text_style { STYLE_PLAIN, STYLE_HEADING, STYLE_COST, STYLE_NAME, STYLE_FAINT, STYLE_BAD, STYLE_GOOD, STYLE_HINT };

struct text {
	FILE *out;
	const struct report *report;
	bool colour, utf8;
};

/* In colour if it is a terminal that has it, and NO_COLOR is unset or empty. */
struct text text_on(FILE *out, const struct report *report);

/* A line break in the result is escaped too, so end lines with text_end_line(). */
#define text_print(text, style, ...) text_put_and_free(text, style, xasprintf(__VA_ARGS__))
void text_put_and_free(struct text *text, enum text_style style, char *words);
void text_end_line(struct text *text);

/* Wraps sentences at TEXT_COLUMNS, after a label such as "hint: " or "  ", under which later lines are indented. */
void text_paragraph(struct text *text, enum text_style label_style, const char *label, const char *sentences);

/* "function  at file:line", or "function  in module", and the end of a line on which `column` columns are used. */
void text_frame(struct text *text, enum text_style style, const struct display_frame *frame, size_t column);

/* The same in fewer columns, for the end of a table's line, which stays open. */
void text_place(struct text *text, const struct display_frame *frame, size_t column);
