/* Turns one ledger's events into costs, under the request's filters. Both readers feed it. */
#pragma once
#include "analyzer/read/moment.h"
#include "analyzer/read/selection.h"
#include "common/trace/cost_counter.h"
#include "common/trace/format.h"

/* A class's allocations in the tally that is being read, and its frees of this tick's blocks. */
struct tallied_class {
	uint32_t id;
	struct block_counts counts;
};

struct replay {
	struct cost_counter counter;
	struct selection *selection;
	const struct load_request *request;
	bool observed;
	uint32_t marks_passed;
	struct moment end;
	int64_t end_bytes;
	bool has_ended; /* at the request's `at`: later events are ignored */
	struct idmap row_of_age;
	struct trace_part first_part; /* of those that are read */
	/* Between two files, under a filter on time: what the chosen blocks of each thread, stack and size add up to.
	 */
	bool is_later_part, limits_carry;
	struct idmap carry_numbers;
	VEC(struct block_sum) carry_limits;
	VEC(struct tallied_class) tallied;
	struct idmap tallied_numbers;
	int64_t tally_freed_bytes; /* by its rows so far */
	int64_t peak_bound;        /* the most that any tally may have held */
};

/* The catalog behind the selection may still grow, as long as entries are there before events name them. */
void replay_init(struct replay *replay, enum ledger_id ledger, struct selection *selection,
                 const struct load_request *request);

/*
 * A class is a thread, a stack and a size. `class` is the number of classes so far, or an earlier one with no live
 * block. The caller checks `thread` and `stack`. These three return false for an event that cannot happen.
 */
bool replay_define_class(struct replay *replay, uint32_t class_id, uint32_t thread, uint32_t stack, uint64_t size);
bool replay_allocate(struct replay *replay, uint32_t class_id);
bool replay_free(struct replay *replay, uint32_t class_id, uint32_t age_ticks, bool temporary);

/* Part of a mapping goes while the rest stays; when its last part goes, `ends_block` is set. */
bool replay_release(struct replay *replay, uint32_t class_id, uint32_t age_ticks, uint64_t bytes, bool ends_block);

/* Defines the next class, with blocks from before the file. `marks` had passed in the run when they were allocated. */
bool replay_carry(struct replay *replay, uint32_t thread, uint32_t stack, uint64_t size, struct block_sum live,
                  uint64_t marks);

/* The next file of the run begins at this tick. */
void replay_begin_part(struct replay *replay, uint64_t tick);

/* For replay_tally.c. The first is false for a free that cannot happen; the last counts a free's age for its stack. */
bool replay_can_free(const struct replay *replay, uint32_t class_id, uint32_t age_ticks);
bool replay_selects(const struct replay *replay, const struct allocation_class *alloc_class, uint32_t age_ticks);
void replay_observe(const struct replay *replay, const struct allocation_class *alloc_class, struct block_event event);
void replay_count_age(struct replay *replay, const struct allocation_class *alloc_class, uint32_t age_ticks,
                      uint64_t blocks);

void replay_advance(struct replay *replay, uint64_t tick);
void replay_pass_mark(struct replay *replay);
void replay_end_process(struct replay *replay, enum process_id process);

/* Moves the costs to the profile, and frees the rest. */
void replay_finish(struct replay *replay, struct profile *profile, enum ledger_id ledger);

/* The copy is only to be advanced and finished. */
struct replay replay_copy(const struct replay *replay);
