/* The source around a line. A path comes from the trace, so it may name anything or nothing. */
#pragma once
#include "analyzer/model/report.h"
#include "gui-tui/tui/paint.h"

/* Holds the last file that was asked for. Zeroed and given its folders, it is ready. */
struct source {
	word_list folders; /* to look in before the recorded path */
	char *wanted;
	char *found; /* NULL if there is no readable file */
	char *text;
	VEC(char *) line_starts;
	uint64_t changed_unix_ms;
};

/* The path of the frame's file on this machine. Otherwise NULL, with a sentence that says what to do. */
const char *source_find(struct source *source, const struct display_frame *where, struct xt_error *err);

/* `where` may be NULL. A file that changed after `recorded_unix_ms`, if that is not 0, is labelled. */
void source_draw(struct source *source, struct rect area, const struct display_frame *where, uint64_t recorded_unix_ms);

/* The next use reads the file again. */
void source_forget(struct source *source);
