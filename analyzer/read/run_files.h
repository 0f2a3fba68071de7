/* Which files make up one run of a rotating set. */
#pragma once
#include "common/base/error.h"
#include "common/base/names.h"

struct run_files {
	word_list paths; /* in order */
	struct names texts;
	uint64_t first_number; /* in the name of the first */
};

/* Whether the name is that of no file, but of a set. */
bool names_trace_set(const char *name);

/* The consecutive files of the newest run in such a set; none for any other name. */
struct run_files run_files_of_set(const char *name);
void run_files_destroy(struct run_files *files);

typedef VEC(word_list) run_list;

/* Groups the paths by run, each in order. Fails at a gap or a repeat, which would count blocks twice. Free it either
 * way. */
bool runs_among(const word_list *paths, run_list *runs, struct xt_error *err);
void run_list_destroy(run_list *runs);
