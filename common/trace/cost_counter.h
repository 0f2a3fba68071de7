/*
 * Cost accounting for one ledger. The recorder and the readers all count through this, so their figures agree.
 * An event touches one cache line, its class; classes are folded into stacks, threads and processes when they retire.
 */
#pragma once
#include "common/trace/catalog.h"
#include "common/trace/stack_totals.h"
#include "common/trace/tally_rows.h"
#include "common/trace/timeline.h"

#define AGE_UNKNOWN UINT32_MAX

/* The blocks of one size that one thread allocates at one stack. */
struct allocation_class {
	uint64_t size : 56;
	bool listed_as_changed : 1;
	bool is_carried : 1; /* its blocks are from before the file began */
	int64_t live_bytes;
	int64_t bytes_at_peak; /* if peak_epoch is the cost counter's; if not, live_bytes has not moved since the peak
	                        */
	uint64_t peak_epoch;
	uint64_t allocations, temporary;
	uint32_t live_blocks;
	enum stack_id stack;
	enum thread_id thread;
	enum process_id process; /* NO_PROCESS: retired, or left out by a filter */
};

struct process_counter {
	int64_t live_bytes, peak_bytes;
	int64_t allocations; /* as recorded, not estimated */
	bool running, may_list_class_twice;
	bool is_busy;          /* it has had an event in this tick */
	VEC(uint32_t) classes; /* some may since have passed to other processes */
	size_t live_stacks;    /* at the last point of its history */
	struct history_point latest;
	struct history_builder history;
};

struct cost_counter {
	VEC(struct allocation_class) classes;
	VEC(struct process_counter) processes;
	int64_t live_bytes;
	int64_t highest_bytes; /* in the timeline's current interval */
	uint64_t peak_epoch;   /* counts the times that a new peak was reached */
	uint64_t tick, peak_tick;
	uint64_t sample_bytes;
	struct ledger ledger;

	const struct catalog *catalog;
	bool detailed;
	struct timeline timeline;
	struct timeline_point so_far; /* allocations and temporaries, up to date but for the changed classes */
	VEC(uint32_t) changed_classes;
	struct stack_totals stacks;
	VEC(uint64_t) thread_epochs; /* of the peak that their peak_bytes is a share of */
	VEC(enum process_id) busy_processes;
	size_t history_stacks; /* in the ledger so far */
	size_t running_processes;
	enum process_id lingering_process; /* ended last, and stays on the timeline unless anything follows */
	size_t max_leaks;                  /* past it, ledger.leaks is given up and `leaks_dropped` set */
	bool leaks_dropped;
	double rounding_carry;
};

void cost_counter_init(struct cost_counter *counter, const struct catalog *catalog, uint64_t sample_bytes,
                       bool detailed_timeline);

/* `id` is the number of classes so far, or a class with no live block, which retires. An uncounted class takes no
 * events.
 */
void cost_counter_define_class(struct cost_counter *counter, uint32_t id, enum thread_id thread, enum stack_id stack,
                               uint64_t size, bool counted);

/* Time never goes back: an earlier tick is ignored. */
void cost_counter_advance(struct cost_counter *counter, uint64_t tick);

/* What the process still holds has leaked, and its classes retire. */
void cost_counter_end_process(struct cost_counter *counter, enum process_id process);

/* Gives a new class the blocks that were live when a file began. They count as live, but not as allocations. */
void cost_counter_carry(struct cost_counter *counter, struct allocation_class *alloc_class, uint32_t blocks,
                        uint64_t bytes);

/* Takes a process's live blocks away, as neither freed nor leaked. */
void cost_counter_drop_live(struct cost_counter *counter, enum process_id process);

/* Between two files of a run, the second of which carries the live blocks anew. Class ids start from 0 again. */
void cost_counter_end_part(struct cost_counter *counter);

/* So that one can be finished while the other counts on. */
struct cost_counter cost_counter_copy(const struct cost_counter *counter);

/* Ends the processes that are left, moves the costs to `ledger` and frees the rest. */
void cost_counter_finish(struct cost_counter *counter, struct ledger *ledger);

/* The out-of-line parts of the functions below. */
void cost_counter_list_as_busy(struct cost_counter *counter, enum process_id process);
void cost_counter_list_as_changed(struct cost_counter *counter, struct allocation_class *alloc_class);
int64_t cost_counter_estimate(const struct cost_counter *counter, const struct allocation_class *alloc_class,
                              uint64_t amount);

/* What `amount` (bytes, or 1 block) of this class stands for. */
static inline int64_t cost_counter_scaled(const struct cost_counter *counter,
                                          const struct allocation_class *alloc_class, uint64_t amount)
{
	return likely(counter->sample_bytes == 0) ? (int64_t)amount
	                                          : cost_counter_estimate(counter, alloc_class, amount);
}

ALWAYS_INLINE void cost_counter_add_bytes(struct cost_counter *counter, struct allocation_class *alloc_class,
                                          int64_t bytes)
{
	if (unlikely(!alloc_class->listed_as_changed))
		cost_counter_list_as_changed(counter, alloc_class);
	if (unlikely(!counter->processes.items[alloc_class->process].is_busy))
		cost_counter_list_as_busy(counter, alloc_class->process);
	alloc_class->bytes_at_peak =
		alloc_class->peak_epoch == counter->peak_epoch ? alloc_class->bytes_at_peak : alloc_class->live_bytes;
	alloc_class->peak_epoch = counter->peak_epoch;
	alloc_class->live_bytes += bytes;
	counter->processes.items[alloc_class->process].live_bytes += bytes;
	counter->live_bytes += bytes;
}

ALWAYS_INLINE void cost_counter_note_rise(struct cost_counter *counter, struct process_counter *process)
{
	process->peak_bytes = MAX(process->peak_bytes, process->live_bytes);
	counter->highest_bytes = MAX(counter->highest_bytes, counter->live_bytes);
	if (counter->live_bytes > counter->ledger.totals.peak_bytes) {
		counter->ledger.totals.peak_bytes = counter->live_bytes;
		counter->peak_epoch++;
		counter->peak_tick = counter->tick;
	}
}

ALWAYS_INLINE void cost_counter_allocate(struct cost_counter *counter, struct allocation_class *alloc_class)
{
	struct process_counter *process = &counter->processes.items[alloc_class->process];

	cost_counter_add_bytes(counter, alloc_class, cost_counter_scaled(counter, alloc_class, alloc_class->size));
	alloc_class->allocations++;
	alloc_class->live_blocks++;
	process->allocations++;
	cost_counter_note_rise(counter, process);
}

/* Part of a mapping goes, or the last part if `ends_block`. */
ALWAYS_INLINE void cost_counter_release(struct cost_counter *counter, struct allocation_class *alloc_class,
                                        uint64_t bytes, bool ends_block, uint32_t age_ticks)
{
	cost_counter_add_bytes(counter, alloc_class, -cost_counter_scaled(counter, alloc_class, bytes));
	alloc_class->live_blocks -= ends_block;
	if (ends_block && age_ticks != AGE_UNKNOWN)
		counter->ledger.frees_by_age[histogram_bucket(age_ticks)] +=
			cost_counter_scaled(counter, alloc_class, 1);
}

ALWAYS_INLINE void cost_counter_free(struct cost_counter *counter, struct allocation_class *alloc_class,
                                     uint32_t age_ticks, bool temporary)
{
	cost_counter_release(counter, alloc_class, alloc_class->size, true, age_ticks);
	alloc_class->temporary += temporary;
}

/* A temporary block that lives for no time, unless sampled. Below every peak, it moves only the counts. */
ALWAYS_INLINE void cost_counter_allocate_and_free(struct cost_counter *counter, struct allocation_class *alloc_class)
{
	struct process_counter *process = &counter->processes.items[alloc_class->process];
	int64_t size = alloc_class->size;

	if (unlikely(!alloc_class->listed_as_changed || !process->is_busy ||
	             counter->live_bytes + size > counter->highest_bytes ||
	             process->live_bytes + size > process->peak_bytes)) {
		cost_counter_allocate(counter, alloc_class);
		cost_counter_free(counter, alloc_class, 0, true);
		return;
	}
	alloc_class->allocations++;
	alloc_class->temporary++;
	process->allocations++;
	counter->ledger.frees_by_age[0]++;
}

/* For a tally, which is never sampled. The caller counts the ages of the frees, and notes the rise. */
ALWAYS_INLINE void cost_counter_add_counts(struct cost_counter *counter, struct allocation_class *alloc_class,
                                           struct block_counts counts)
{
	uint64_t blocks = counts.allocations - counts.frees;

	cost_counter_add_bytes(counter, alloc_class, (int64_t)(blocks * (uint64_t)alloc_class->size));
	alloc_class->allocations += counts.allocations;
	alloc_class->temporary += counts.temporary;
	alloc_class->live_blocks += blocks;
	counter->processes.items[alloc_class->process].allocations += (int64_t)counts.allocations;
}
