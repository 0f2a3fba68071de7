/* Splits a running process's resident memory into its parts, from outside and without stopping it. */
#pragma once
#include <sys/types.h>

#include "common/catalog.h"

struct address_range {
	uint64_t start, end;
};

struct resident_block {
	uint64_t address, size;
	uint32_t stack;
};

/* What the recorder knows of one process. All addresses come from that process, so none can be trusted. */
struct resident_subject {
	pid_t pid;
	uint32_t process;
	bool glibc_malloc;
	bool knows_all_blocks; /* false after an attach or a delay, and when sampling */

	/* Copies up to `capacity` live heap blocks, in no order, and returns how many; 0 at the end. Start *position at
	 * 0. */
	size_t (*next_blocks)(const void *context, size_t *position, struct resident_block *blocks, size_t capacity);
	const void *context;

	const struct address_range *mapped; /* the mapped ledger's live ranges, ascending */
	size_t mapped_count;
	const struct address_range *tracer; /* the shim's private anonymous memory; its rings are "/memfd:xtrack" */
	size_t tracer_count;
	const uint64_t *stack_addresses; /* one address on each thread's stack; some threads may have ended */
	size_t stack_address_count;
};

/* Decides when a process's snapshots are worth their cost, and keeps the peak's and the latest. Starts zeroed. */
struct resident_watch {
	struct resident_snapshot peak, latest;
	bool has_peak, has_latest;
	uint64_t sampled_rss_bytes, steady_since_ms, not_before_ms;
};

/* Call with each RSS sample. `active` is whether the process made any event since the last snapshot. */
bool resident_watch_due(struct resident_watch *watch, uint64_t rss_bytes, uint64_t now_ms, bool active);

/* Takes a snapshot now, as the latest and perhaps the peak. Does nothing if the process is gone or unreadable. */
void resident_watch_take(struct resident_watch *watch, const struct resident_subject *subject, uint64_t now_ms,
                         struct names *names);

/* Moves the snapshots, as MOMENT_PEAK and MOMENT_END, to the end of the catalog's, and leaves the watch zeroed. */
void resident_watch_finish(struct resident_watch *watch, struct catalog *catalog);
