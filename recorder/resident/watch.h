/* Splits a running process's resident memory into its parts, from outside and without stopping it. */
#pragma once
#include <sys/types.h>

#include "common/trace/catalog.h"
#include "recorder/address_range.h"
#include "recorder/resident/untouched.h"

struct resident_block {
	uint64_t address, size;
	enum stack_id stack;
	uint32_t age_ms; /* UINT32_MAX at most */
};

/* What the recorder knows of one process. All addresses come from that process, so none can be trusted. */
struct resident_subject {
	pid_t pid;
	enum process_id process;
	bool glibc_malloc;
	bool knows_all_blocks;    /* or samples of them all; false after an attach or a delay */
	uint64_t sample_bytes;    /* if not 0, the blocks are samples of all that the process has */
	uint64_t inherited_bytes; /* in a forked child: the parent's live heap, whose blocks are unknown */

	/* Copies up to `capacity` live blocks, in no order. Returns how many; 0 at the end. *position starts at 0. */
	size_t (*next_blocks)(const void *context, size_t *position, struct resident_block *blocks, size_t capacity);
	const void *context;

	const struct address_range *mapped; /* the mapped ledger's live ranges, ascending */
	size_t mapped_count;
	const struct address_range *tracer; /* the shim's private anonymous memory; its rings are "/memfd:xtrack" */
	size_t tracer_count;
	const uint64_t *stack_addresses; /* one address on each thread's stack; some threads may have ended */
	size_t stack_address_count;
};

/* The time that snapshots may take, shared by all processes of a recording. Starts zeroed. */
struct resident_budget {
	uint64_t running_paid_us, ending_paid_us; /* the snapshots so far use up the budget until this time */
	uint64_t largest_rss_bytes;
	size_t watched_count;
};

struct resident_sample {
	uint64_t now_ms, rss_bytes;
	uint64_t heap_bytes; /* the process's live bytes in the heap ledger */
	bool active;         /* it made some event since the last snapshot */
};

/* Decides when a process's snapshots are worth their cost, and keeps the peak's and the latest. */
struct resident_watch {
	struct resident_budget *budget; /* set this, and zero the rest */
	struct resident_snapshot peak, latest;
	struct untouched untouched;
	bool has_snapshots, sampled, ending;
	uint64_t first_sample_ms, tried_ms, cost_us;
	uint64_t fell_ms, fell_from_bytes; /* when the heap last shrank, and its size before that fall began */
	struct resident_sample sample, at_peak, at_latest; /* the last sample, and the last before each snapshot */
	struct resident_sample steady;                     /* the first since which little has changed */
};

/* Call with each RSS sample. */
bool resident_watch_due(struct resident_watch *watch, struct resident_sample sample);

/* Call instead before an exit or a detach. False only when there are many small, brief processes. */
bool resident_watch_due_at_end(struct resident_watch *watch, struct resident_sample sample);

/*
 * Takes a snapshot now, as the latest and perhaps the peak. Drain the rings first. Does nothing if the process is gone
 * or unreadable, or maps no ring any more, as after exec.
 */
void resident_watch_take(struct resident_watch *watch, const struct resident_subject *subject, uint64_t now_ms,
                         struct names *names);

/* Moves the snapshots, as MOMENT_PEAK and MOMENT_END, and what was untouched to the catalog. The watch begins anew. */
void resident_watch_finish(struct resident_watch *watch, struct catalog *catalog);
