/* A filter resolved against a catalog: which processes, threads, stacks, sizes and times it keeps. */
#pragma once
#include "analyzer/read/profile.h"

struct selection {
	const struct catalog *catalog;
	const struct filter *filter;
	uint64_t from_tick, to_tick;   /* blocks allocated in [from, to) */
	uint32_t from_marks, to_marks; /* and after at least `from` and fewer than `to` marks */
	VEC(uint8_t) frame_verdicts, stack_verdicts;
	struct idmap titled_processes; /* whose titles hold the text of --process */
};

bool filter_is_empty(const struct filter *filter);

/* Whether it can keep some of a process's blocks and leave out others. */
bool filter_splits_processes(const struct filter *filter);

/* As on a command line: "--thread io --from 2.00s". The caller frees it. */
char *filter_as_flags(const struct filter *filter);

/* Fails if the filter names a process, thread or mark that the catalog lacks. It is usable all the same. */
bool selection_init(struct selection *selection, const struct catalog *catalog, const struct filter *filter,
                    const char *path, struct xt_error *err);
void selection_destroy(struct selection *selection);

bool selection_has_process(const struct selection *selection, uint32_t process);
bool selection_has_thread(const struct selection *selection, uint32_t thread);
bool selection_has_stack(struct selection *selection, uint32_t stack);
bool selection_has_size(const struct selection *selection, uint64_t size);

/* Empties the rows of lost blocks that it does not keep. */
void selection_filter_leak_checks(struct selection *selection, struct profile *profile);

static inline bool selection_has_tick(const struct selection *selection, uint64_t tick)
{
	return tick >= selection->from_tick && tick < selection->to_tick;
}

static inline bool selection_has_marks(const struct selection *selection, uint32_t marks_passed)
{
	return marks_passed >= selection->from_marks && marks_passed < selection->to_marks;
}
