/* `xtrack_print --symbolize`: adds names to a trace that was recorded on stripped binaries. */
#pragma once
#include "common/base/error.h"
#include "symbols/symbolizer.h"

struct symbolize_result {
	size_t frames;          /* code addresses that lie in a module */
	size_t improved_frames; /* those that gained a name or a line */
	size_t unnamed_frames;  /* those that still have no name */
	bool complete;          /* false: the input is cut short, damaged or lost events, and so is the output */
	VEC(char *) remarks;    /* sentences for the user, such as files that were rejected; not yet escaped */
};

/*
 * Writes `output`: the trace `input` with every name that `search` leads to. Files are matched by build-id alone.
 * It refuses to overwrite the input, and leaves no output after a failure. Destroy the result in either case.
 */
bool symbolize_trace(const char *input, const char *output, const struct symbol_search *search,
                     struct symbolize_result *result, struct xt_error *err);

void symbolize_result_destroy(struct symbolize_result *result);
