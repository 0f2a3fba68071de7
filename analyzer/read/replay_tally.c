/*
 * Blocks are freed as early as they can be, and those that stay are allocated last. So the live bytes never exceed what
 * they really were, whatever the filter, and at the tally's end they are exact.
 */
#include "analyzer/read/replay_tally.h"

#include "common/protocol/limits.h"

static void add_counts(struct replay *replay, struct allocation_class *alloc_class, struct block_counts counts)
{
	struct cost_counter *counter = &replay->counter;

	cost_counter_add_counts(counter, alloc_class, counts);
	replay_observe(replay, alloc_class,
	               (struct block_event){
			       .size = alloc_class->size, .allocations = counts.allocations, .frees = counts.frees });
}

static bool holds(const struct allocation_class *alloc_class, uint64_t blocks)
{
	return blocks <= alloc_class->live_blocks &&
	       (double)blocks * (double)alloc_class->size <= (double)alloc_class->live_bytes;
}

static bool free_older_blocks(struct replay *replay, struct allocation_class *alloc_class, uint64_t kind,
                              uint64_t count)
{
	struct block_counts counts = { 0 };

	if (alloc_class->is_carried && replay->limits_carry)
		count = MIN(count, alloc_class->live_blocks);
	if (!holds(alloc_class, count))
		return false;
	block_counts_add(&counts, kind, count);
	add_counts(replay, alloc_class, counts);
	replay->counter.ledger.frees_by_age[histogram_bucket(tally_kind_age(kind))] += (int64_t)count;
	replay_count_age(replay, alloc_class, tally_kind_age(kind), count);
	replay->tally_freed_bytes =
		MIN(replay->tally_freed_bytes + (int64_t)(count * alloc_class->size), 4 * LIMIT_LIVE_BYTES);
	return true;
}

bool replay_tally_row(struct replay *replay, uint32_t id, uint64_t kind, uint64_t count)
{
	uint32_t age_ticks = kind == TALLY_ALLOCATION ? 0 : tally_kind_age(kind);

	if (replay->has_ended || !replay_can_free(replay, id, age_ticks) || replay->counter.sample_bytes != 0)
		return replay->has_ended;

	struct allocation_class *alloc_class = &replay->counter.classes.items[id];

	if (!replay_selects(replay, alloc_class, age_ticks))
		return true;
	if (age_ticks > 0)
		return free_older_blocks(replay, alloc_class, kind, count);
	block_counts_add(
		&vec_item_for(&replay->tallied, &replay->tallied_numbers, id, (struct tallied_class){ .id = id })
			 ->counts,
		kind, count);
	return true;
}

/* A thread has one temporary block at a time. */
static double most_added_bytes(const struct allocation_class *alloc_class, struct block_counts counts)
{
	uint64_t at_once = counts.allocations - MIN(counts.allocations, counts.temporary) + (counts.temporary > 0);

	return (double)MIN(at_once, counts.allocations) * (double)alloc_class->size;
}

static bool is_possible(const struct replay *replay, const struct tallied_class *tallied)
{
	if (tallied->id >= replay->counter.classes.count)
		return false;

	const struct allocation_class *alloc_class = &replay->counter.classes.items[tallied->id];
	struct block_counts counts = tallied->counts;

	return alloc_class->process != NO_PROCESS && counts.allocations < UINT32_MAX - alloc_class->live_blocks &&
	       holds(alloc_class, MIN(counts.frees, alloc_class->live_blocks)) &&
	       counts.frees <= alloc_class->live_blocks + counts.allocations;
}

/* Returns false if the tally cannot happen. */
static bool note_bound(struct replay *replay, int64_t highest_bytes)
{
	double start = (double)(replay->counter.live_bytes + replay->tally_freed_bytes), added = 0, kept = 0;

	vec_for(tallied, &replay->tallied) {
		if (!is_possible(replay, tallied))
			return false;

		const struct allocation_class *alloc_class = &replay->counter.classes.items[tallied->id];

		added += most_added_bytes(alloc_class, tallied->counts);
		kept += (double)(tallied->counts.allocations -
		                 MIN(tallied->counts.allocations, tallied->counts.frees)) *
		        (double)alloc_class->size;
	}
	replay->peak_bound =
		MAX(replay->peak_bound, (int64_t)MIN(start + added, (double)MIN(highest_bytes, 4 * LIMIT_LIVE_BYTES)));
	return (double)replay->counter.live_bytes + kept <= 2.0 * LIMIT_LIVE_BYTES;
}

/* Returns the bytes that the rest of the tally adds. */
static int64_t free_first(struct replay *replay)
{
	int64_t rise = 0;

	vec_for(tallied, &replay->tallied) {
		struct allocation_class *alloc_class = &replay->counter.classes.items[tallied->id];
		struct block_counts *counts = &tallied->counts;
		uint64_t frees = MIN(counts->frees, alloc_class->live_blocks);
		uint64_t temporary = counts->temporary - MIN(counts->temporary, counts->frees - frees);

		add_counts(replay, alloc_class, (struct block_counts){ 0, frees, temporary });
		counts->temporary -= temporary;
		replay->counter.ledger.frees_by_age[0] += (int64_t)counts->frees;
		counts->frees -= frees;
		rise += (int64_t)((counts->allocations - counts->frees) * alloc_class->size);
	}
	return rise;
}

static void note_rise(struct replay *replay, const struct allocation_class *alloc_class)
{
	cost_counter_note_rise(&replay->counter, &replay->counter.processes.items[alloc_class->process]);
	replay->has_ended |= replay->counter.live_bytes >= replay->end_bytes;
}

/* Of blocks that come and go, one may be larger than all that the tally keeps. */
static void allocate_and_free(struct replay *replay, struct allocation_class *alloc_class, struct block_counts counts,
                              int64_t rise)
{
	counts.allocations = counts.frees;
	if (counts.frees > 0 && (int64_t)alloc_class->size > rise) {
		add_counts(replay, alloc_class, (struct block_counts){ .allocations = 1 });
		note_rise(replay, alloc_class);
		if (replay->has_ended)
			return;
		add_counts(replay, alloc_class, (struct block_counts){ .frees = 1 });
		counts.allocations = --counts.frees;
	}
	add_counts(replay, alloc_class, counts);
}

static void apply(struct replay *replay)
{
	struct allocation_class *classes = replay->counter.classes.items;
	int64_t rise = free_first(replay);

	vec_for(tallied, &replay->tallied) {
		allocate_and_free(replay, &classes[tallied->id], tallied->counts, rise);
		if (replay->has_ended)
			return;
	}
	vec_for(tallied, &replay->tallied) {
		add_counts(replay, &classes[tallied->id],
		           (struct block_counts){ .allocations = tallied->counts.allocations - tallied->counts.frees });
		note_rise(replay, &classes[tallied->id]);
	}
}

bool replay_tally_end(struct replay *replay, int64_t highest_bytes)
{
	bool is_valid = replay->has_ended || note_bound(replay, highest_bytes);

	if (is_valid && !replay->has_ended)
		apply(replay);
	replay->tallied.count = replay->tally_freed_bytes = 0;
	idmap_clear(&replay->tallied_numbers);
	return is_valid;
}
