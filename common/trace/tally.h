/*
 * Cost accounting for one ledger. The recorder and the readers all count through this, so their figures agree.
 * An event touches one cache line, its kind; kinds are folded into stacks, threads and processes when they retire.
 */
#pragma once
#include "common/trace/catalog.h"
#include "common/trace/timeline.h"

#define AGE_UNKNOWN UINT32_MAX

/* The blocks of one size that one thread allocates at one stack. */
struct kind {
	uint64_t size : 56;
	bool listed_as_changed : 1;
	int64_t live_bytes;
	int64_t bytes_at_peak; /* if peak_epoch is the tally's; if not, live_bytes has not moved since the peak */
	uint64_t peak_epoch;
	uint64_t allocations, temporary;
	uint32_t live_blocks;
	uint32_t stack, thread;
	uint32_t process; /* NO_PROCESS: retired, or left out by a filter */
};

struct process_tally {
	int64_t live_bytes, peak_bytes;
	VEC(uint32_t) kinds; /* some may since have passed to other processes */
	bool running;
};

struct tally {
	VEC(struct kind) kinds;
	VEC(struct process_tally) processes;
	int64_t live_bytes;
	int64_t highest_bytes; /* in the timeline's current interval */
	uint64_t peak_epoch;   /* counts the times that a new peak was reached */
	uint64_t tick, peak_tick;
	uint64_t sample_bytes;
	struct ledger ledger;

	const struct catalog *catalog;
	bool detailed;
	struct timeline timeline;
	struct timeline_point so_far; /* allocations and temporaries, up to date but for the changed kinds */
	VEC(uint32_t) changed_kinds;
	VEC(uint32_t) row_of_stack;              /* 1 + an index into ledger.stacks */
	VEC(uint64_t) row_epochs, thread_epochs; /* of the peak that their peak_bytes is a share of */
	size_t running_processes;
	uint32_t lingering_process; /* ended last, and stays on the timeline unless anything follows */
	size_t max_leaks;           /* past it, ledger.leaks is given up and `leaks_dropped` set */
	bool leaks_dropped;
	double rounding_carry;
};

void tally_init(struct tally *tally, const struct catalog *catalog, uint64_t sample_bytes, bool detailed_timeline);

/* `id` is the number of kinds so far, or a kind with no live block, which retires. An uncounted kind takes no events.
 */
void tally_define_kind(struct tally *tally, uint32_t id, uint32_t thread, uint32_t stack, uint64_t size, bool counted);

/* Time never goes back: an earlier tick is ignored. */
void tally_advance(struct tally *tally, uint64_t tick);

/* What the process still holds has leaked, and its kinds retire. */
void tally_end_process(struct tally *tally, uint32_t process);

/* Ends the processes that are left, moves the costs to `ledger` and frees the rest. */
void tally_finish(struct tally *tally, struct ledger *ledger);

/* The out-of-line parts of the functions below. */
void tally_list_as_changed(struct tally *tally, struct kind *kind);
int64_t tally_estimate(const struct tally *tally, const struct kind *kind, uint64_t amount);

/* What `amount` (bytes, or 1 block) of this kind stands for. */
static inline int64_t tally_scaled(const struct tally *tally, const struct kind *kind, uint64_t amount)
{
	return likely(tally->sample_bytes == 0) ? (int64_t)amount : tally_estimate(tally, kind, amount);
}

ALWAYS_INLINE void tally_add_bytes(struct tally *tally, struct kind *kind, int64_t bytes)
{
	if (unlikely(!kind->listed_as_changed))
		tally_list_as_changed(tally, kind);
	kind->bytes_at_peak = kind->peak_epoch == tally->peak_epoch ? kind->bytes_at_peak : kind->live_bytes;
	kind->peak_epoch = tally->peak_epoch;
	kind->live_bytes += bytes;
	tally->processes.items[kind->process].live_bytes += bytes;
	tally->live_bytes += bytes;
}

ALWAYS_INLINE void tally_allocate(struct tally *tally, struct kind *kind)
{
	struct process_tally *process = &tally->processes.items[kind->process];

	tally_add_bytes(tally, kind, tally_scaled(tally, kind, kind->size));
	kind->allocations++;
	kind->live_blocks++;
	process->peak_bytes = MAX(process->peak_bytes, process->live_bytes);
	tally->highest_bytes = MAX(tally->highest_bytes, tally->live_bytes);
	if (tally->live_bytes > tally->ledger.totals.peak_bytes) {
		tally->ledger.totals.peak_bytes = tally->live_bytes;
		tally->peak_epoch++;
		tally->peak_tick = tally->tick;
	}
}

/* Part of a mapping goes, or the last part if `ends_block`. */
ALWAYS_INLINE void tally_release(struct tally *tally, struct kind *kind, uint64_t bytes, bool ends_block,
                                 uint32_t age_ticks)
{
	tally_add_bytes(tally, kind, -tally_scaled(tally, kind, bytes));
	kind->live_blocks -= ends_block;
	if (ends_block && age_ticks != AGE_UNKNOWN)
		tally->ledger.frees_by_age[histogram_bucket(age_ticks)] += tally_scaled(tally, kind, 1);
}

ALWAYS_INLINE void tally_free(struct tally *tally, struct kind *kind, uint32_t age_ticks, bool temporary)
{
	tally_release(tally, kind, kind->size, true, age_ticks);
	kind->temporary += temporary;
}
