/* The processes of one run: their resident memory, and their end. */
#pragma once
#include "common/base/memory.h"
#include "common/base/procfs.h"

/* Starts as { .leader = pid, .adopts = process_tree_adopt_orphans() }. The leader has its own process group. */
struct process_tree {
	pid_t leader;
	bool adopts;
	VEC(struct rss_reader) members;
	uint64_t next_search_ns;
};

/*
 * Makes orphans our children, so that none escapes. It declines if this process was started with children, such as a
 * shell's process substitution: they and their orphans are not ours to measure or end.
 */
bool process_tree_adopt_orphans(void);

/* The sum over its processes; 0 if none can be read. */
uint64_t process_tree_rss_bytes(struct process_tree *tree);

struct rusage;

/* Kills what is left of it and waits for that. Gives the leader's status, and its use with that of its children. */
void process_tree_end(struct process_tree *tree, int *status, struct rusage *usage);
