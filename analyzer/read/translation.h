/* How the ids of one trace become those of a catalog that it is added to. */
#pragma once
#include "common/trace/catalog.h"

struct translation {
	struct catalog *to;
	const struct catalog *from;
	uint32_t *stacks, *frames;
	uint32_t *processes, *threads; /* if NULL, ids follow on from the next two */
	uint32_t first_process, first_thread;
	uint64_t start_ms; /* of `from` in `to`, as is the next */
	uint32_t first_mark;
};

static inline name_id import_name(const struct translation *ids, name_id name)
{
	return catalog_import_name(ids->to, ids->from, name);
}

static inline enum process_id translate_process(const struct translation *ids, enum process_id process)
{
	return ids->processes ? ids->processes[process] : ids->first_process + process;
}

static inline enum thread_id translate_thread(const struct translation *ids, enum thread_id thread)
{
	return ids->threads ? ids->threads[thread] : ids->first_thread + thread;
}

static inline enum stack_id translate_stack(const struct translation *ids, enum stack_id stack)
{
	return ids->stacks ? ids->stacks[stack] : stack;
}

/* Adds the notes, suppressions, snapshots, leak checks, observations and counts of what was missed. */
void import_remarks(const struct translation *ids);
