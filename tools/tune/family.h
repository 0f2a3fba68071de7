/* The processes of one run: their resident memory, and their end. */
#pragma once
#include "common/base/memory.h"
#include "common/base/procfs.h"

/* Starts as { .leader = pid, .adopts = family_adopt_orphans() }. The leader has its own process group. */
struct family {
	pid_t leader;
	bool adopts;
	VEC(struct rss_reader) members;
	uint64_t next_search_ns;
};

/*
 * Makes orphans our children, so that none escapes. It declines if this process was started with children, such as a
 * shell's process substitution: they and their orphans are not ours to measure or end.
 */
bool family_adopt_orphans(void);

/* The sum over its processes; 0 if none can be read. */
uint64_t family_rss_bytes(struct family *family);

struct rusage;

/* Kills what is left of it and waits for that. Gives the leader's status, and its use with that of its children. */
void family_end(struct family *family, int *status, struct rusage *usage);
