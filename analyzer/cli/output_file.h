/*
 * A file that xtrack_print writes. It is opened before the traces are read, so that a wrong path fails at once, but
 * what it held stays until the new content is whole.
 */
#pragma once
#include <stdio.h>

#include "analyzer/model/report.h"
#include "common/base/staged_file.h"

struct output_file {
	const char *path; /* NULL: not wanted; "-": standard output */
	FILE *out;
	struct staged_file staged;
	bool created, is_stdout;
};

/* Fails if one cannot be written, is also one of the report's inputs, or is named twice. */
bool output_files_open(struct output_file *files, size_t count, const struct report_options *inputs,
                       struct xt_error *err);

/* Fails if anything did not reach its file. */
bool output_files_close(struct output_file *files, size_t count, struct xt_error *err);

/* Leaves no part-written file among those that are still open. */
void output_files_discard(struct output_file *files, size_t count);
