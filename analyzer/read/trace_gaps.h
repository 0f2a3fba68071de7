/* Says what a trace's file lacks. */
#pragma once
#include "common/trace/catalog_reader.h"

struct trace_gap {
	const char *path; /* only if the trace has several files */
	const struct mapped_file *file;
	const struct trace_outline *outline;
	const char *damage; /* what is wrong where the intact bytes end; NULL if nothing is, or if it is only cut */
	bool is_being_recorded;
	uint64_t end_ms;
};

/* Adds a note, unless the file is whole. */
void trace_note_gap(struct catalog *catalog, const struct trace_gap *gap);

/* Adds a note if the run began before this file. */
void trace_note_part(struct catalog *catalog, const struct trace_part *part);
