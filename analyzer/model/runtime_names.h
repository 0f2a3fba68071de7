/*
 * The names by which the built-in suppressions know the runtimes' functions. A trace recorded with --raw has none, so
 * they are read from this machine's files of the same build-id. They are never shown.
 */
#pragma once
#include "analyzer/read/profile.h"

/* Zeroed, it gives the trace's own names. */
struct runtime_names {
	bool any_raw;         /* some trace has no names for libc */
	bool looked_up;       /* `files` is in use */
	struct catalog files; /* the report's modules under the same ids, and the frames that were looked up */
	struct idmap frame_in_files;
};

void runtime_names_note_trace(struct runtime_names *names, const struct profile *profile);

/* Does nothing unless a trace is raw. */
void runtime_names_look_up(struct runtime_names *names, const struct catalog *catalog);

/* Whether a function of this runtime module that has no name is known not to be an exported one. */
bool runtime_names_cover(const struct runtime_names *names, uint32_t module);

/* A frame's functions, innermost first. There is at least one, which is "" if it has no name. */
uint32_t runtime_names_count(const struct runtime_names *names, const struct catalog *catalog, uint32_t frame);
const char *runtime_names_get(const struct runtime_names *names, const struct catalog *catalog, uint32_t frame,
                              uint32_t index);

void runtime_names_destroy(struct runtime_names *names);
