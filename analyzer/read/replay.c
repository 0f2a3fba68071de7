#include "analyzer/read/replay.h"

#include "common/protocol/limits.h"

void replay_init(struct replay *replay, enum ledger_id ledger, struct selection *selection,
                 const struct load_request *request)
{
	*replay = (struct replay){
		.selection = selection,
		.request = request,
		.observed = request->observe && request->observed_ledger == ledger,
		.end = moment_find(selection->catalog, &request->at),
		.end_bytes = request->at_bytes && request->ledger == ledger ? request->at_bytes : INT64_MAX,
	};
	cost_counter_init(&replay->counter, selection->catalog,
	                  ledger == LEDGER_HEAP ? selection->catalog->sample_bytes : 0, request->detailed_timeline);
	replay_advance(replay, 0);
}

void replay_advance(struct replay *replay, uint64_t tick)
{
	if (!replay->has_ended && replay->end.end_tick > 0)
		cost_counter_advance(&replay->counter, MIN(tick, replay->end.end_tick - 1));
	replay->has_ended |= tick >= replay->end.end_tick;
}

void replay_pass_mark(struct replay *replay)
{
	replay->has_ended |= ++replay->marks_passed == replay->end.marks;
}

void replay_end_process(struct replay *replay, enum process_id process)
{
	if (replay->has_ended)
		return;
	if (replay->request->drops_ended)
		cost_counter_drop_live(&replay->counter, process);
	cost_counter_end_process(&replay->counter, process);
}

void replay_finish(struct replay *replay, struct profile *profile, enum ledger_id ledger)
{
	profile->ends_early |= replay->has_ended;
	cost_counter_finish(&replay->counter, &profile->ledgers[ledger]);
	if (filter_splits_processes(&replay->request->filter))
		profile->ledgers[ledger].unseen_peak_bytes =
			MAX(replay->peak_bound - profile->ledgers[ledger].totals.peak_bytes, 0);
	vec_free(&replay->tallied);
	idmap_destroy(&replay->tallied_numbers);
	idmap_destroy(&replay->row_of_age);
	idmap_destroy(&replay->carry_numbers);
	vec_free(&replay->carry_limits);
	vec_for(row, &profile->ledgers[ledger].stacks)
		if (replay->request->detailed_timeline && row->costs.allocations > row->costs.leaked_allocations)
			vec_push(&profile->ledgers[ledger].ages,
			         (struct stack_age){ row->stack, 0,
			                             row->costs.allocations - row->costs.leaked_allocations });
}

struct replay replay_copy(const struct replay *replay)
{
	return (struct replay){ .counter = cost_counter_copy(&replay->counter),
		                .request = replay->request,
		                .end = replay->end,
		                .peak_bound = replay->peak_bound,
		                .has_ended = replay->has_ended };
}

static bool define_class(struct replay *replay, uint32_t class_id, uint32_t thread, uint32_t stack, uint64_t size,
                         uint32_t marks)
{
	struct selection *selection = replay->selection;
	struct cost_counter *counter = &replay->counter;

	if (replay->has_ended)
		return true;
	if (class_id > counter->classes.count || class_id >= LIMIT_TABLE_ENTRIES || size > LIMIT_BLOCK_BYTES)
		return false;
	if (class_id < counter->classes.count && counter->classes.items[class_id].live_blocks > 0 &&
	    counter->classes.items[class_id].process != counter->lingering_process)
		return false;
	cost_counter_define_class(counter, class_id, thread, stack, size,
	                          selection_has_size(selection, size) && selection_has_marks(selection, marks) &&
	                                  selection_has_thread(selection, thread) &&
	                                  selection_has_stack(selection, stack));
	return true;
}

bool replay_define_class(struct replay *replay, uint32_t class_id, uint32_t thread, uint32_t stack, uint64_t size)
{
	return define_class(replay, class_id, thread, stack, size, replay->marks_passed);
}

/* What is older than the first file counts as allocated at its start. */
bool replay_selects(const struct replay *replay, const struct allocation_class *alloc_class, uint32_t age_ticks)
{
	uint64_t allocated_at =
		replay->counter.tick - (age_ticks == AGE_UNKNOWN ? 0 : MIN(age_ticks, replay->counter.tick));

	return alloc_class->process != NO_PROCESS && selection_has_tick(replay->selection, allocated_at);
}

void replay_observe(const struct replay *replay, const struct allocation_class *alloc_class, struct block_event event)
{
	const struct catalog *catalog = replay->selection->catalog;

	event.stack = alloc_class->stack;
	event.thread = alloc_class->thread;
	event.time_ms = replay->counter.tick * catalog->tick_ms;
	if (replay->observed && event.allocations + event.frees > 0)
		replay->request->observe(replay->request->observer, catalog, &event);
}

bool replay_allocate(struct replay *replay, uint32_t id)
{
	if (replay->has_ended || id >= replay->counter.classes.count)
		return replay->has_ended;

	struct allocation_class *alloc_class = &replay->counter.classes.items[id];

	if (!replay_selects(replay, alloc_class, 0))
		return true;
	if (replay->counter.live_bytes > 2 * LIMIT_LIVE_BYTES || alloc_class->live_blocks == UINT32_MAX)
		return false;
	cost_counter_allocate(&replay->counter, alloc_class);
	replay->has_ended = replay->counter.live_bytes >= replay->end_bytes;
	if (replay->observed)
		replay_observe(replay, alloc_class,
		               (struct block_event){ .size = alloc_class->size, .allocations = 1 });
	return true;
}

bool replay_can_free(const struct replay *replay, uint32_t id, uint32_t age_ticks)
{
	return id < replay->counter.classes.count && (age_ticks <= replay->counter.tick || age_ticks == AGE_UNKNOWN ||
	                                              replay->counter.classes.items[id].is_carried);
}

static struct block_sum *carry_limit(struct replay *replay, const struct allocation_class *alloc_class)
{
	uint64_t key =
		hash_word(hash_word(0, (uint64_t)alloc_class->thread << 32 | alloc_class->stack), alloc_class->size);

	return vec_item_for(&replay->carry_limits, &replay->carry_numbers, key, (struct block_sum){ 0 });
}

void replay_begin_part(struct replay *replay, uint64_t tick)
{
	replay_advance(replay, tick);
	if (replay->has_ended)
		return;
	replay->limits_carry = replay->selection->from_tick > 0 || replay->selection->to_tick < UINT64_MAX;
	replay->carry_limits.count = 0;
	idmap_destroy(&replay->carry_numbers);
	vec_for(alloc_class, &replay->counter.classes) {
		if (!replay->limits_carry || alloc_class->live_blocks == 0)
			continue;
		struct block_sum *limit = carry_limit(replay, alloc_class);

		*limit = (struct block_sum){ limit->bytes + alloc_class->live_bytes,
			                     limit->blocks + alloc_class->live_blocks };
	}
	replay->is_later_part = true;
	cost_counter_end_part(&replay->counter);
}

bool replay_carry(struct replay *replay, uint32_t thread, uint32_t stack, uint64_t size, struct block_sum live,
                  uint64_t marks)
{
	struct cost_counter *counter = &replay->counter;
	uint32_t id = counter->classes.count;

	marks -= MIN(marks, replay->first_part.earlier_marks);
	if (replay->has_ended)
		return true;
	if (!replay->first_part.run || !define_class(replay, id, thread, stack, size, MIN(marks, UINT32_MAX - 1)))
		return false;
	struct allocation_class *alloc_class = &counter->classes.items[id];

	alloc_class->is_carried = alloc_class->process == NO_PROCESS;
	if (alloc_class->process == NO_PROCESS)
		return true;
	if (counter->live_bytes + (double)live.blocks * (double)(size + counter->sample_bytes) > 2.0 * LIMIT_LIVE_BYTES)
		return false;
	if (replay->limits_carry) {
		struct block_sum *limit = carry_limit(replay, alloc_class);

		live = (struct block_sum){ MIN(live.bytes, limit->bytes), MIN(live.blocks, limit->blocks) };
		*limit = (struct block_sum){ limit->bytes - live.bytes, limit->blocks - live.blocks };
	} else if (!selection_has_tick(replay->selection, 0)) {
		live = (struct block_sum){ 0 };
	}
	cost_counter_carry(counter, alloc_class, live.blocks, live.bytes);
	if (replay->is_later_part || live.blocks == 0)
		return true;

	/* What is left of mappings may differ in size. */
	uint64_t mean = live.bytes / live.blocks, larger = live.bytes % live.blocks;

	replay_observe(replay, alloc_class, (struct block_event){ .size = mean + 1, .allocations = larger });
	replay_observe(replay, alloc_class, (struct block_event){ .size = mean, .allocations = live.blocks - larger });
	return true;
}

void replay_count_age(struct replay *replay, const struct allocation_class *alloc_class, uint32_t age_ticks,
                      uint64_t blocks)
{
	struct stack_age none = { alloc_class->stack, histogram_bucket(age_ticks), 0 };
	uint64_t key = (uint64_t)none.stack * HISTOGRAM_BUCKETS + none.bucket;

	if (replay->counter.detailed && age_ticks != 0 && age_ticks != AGE_UNKNOWN)
		vec_item_for(&replay->counter.ledger.ages, &replay->row_of_age, key, none)->blocks +=
			cost_counter_scaled(&replay->counter, alloc_class, blocks);
}

bool replay_free(struct replay *replay, uint32_t id, uint32_t age_ticks, bool temporary)
{
	if (replay->has_ended || !replay_can_free(replay, id, age_ticks))
		return replay->has_ended;

	struct allocation_class *alloc_class = &replay->counter.classes.items[id];

	if (!replay_selects(replay, alloc_class, age_ticks))
		return true;
	if (alloc_class->live_blocks == 0 || alloc_class->live_bytes < (int64_t)alloc_class->size)
		return alloc_class->is_carried && replay->limits_carry;
	cost_counter_free(&replay->counter, alloc_class, age_ticks, temporary);
	replay_count_age(replay, alloc_class, age_ticks, 1);
	if (replay->observed)
		replay_observe(replay, alloc_class, (struct block_event){ .size = alloc_class->size, .frees = 1 });
	return true;
}

bool replay_release(struct replay *replay, uint32_t id, uint32_t age_ticks, uint64_t bytes, bool ends_block)
{
	if (replay->has_ended || !replay_can_free(replay, id, age_ticks) || replay->counter.sample_bytes != 0)
		return replay->has_ended;

	struct allocation_class *alloc_class = &replay->counter.classes.items[id];

	if (!replay_selects(replay, alloc_class, age_ticks))
		return true;
	if (alloc_class->live_blocks == 0 || bytes > (uint64_t)alloc_class->live_bytes)
		return alloc_class->is_carried && replay->limits_carry;
	cost_counter_release(&replay->counter, alloc_class, bytes, ends_block, age_ticks);
	if (ends_block)
		replay_count_age(replay, alloc_class, age_ticks, 1);
	if (replay->observed)
		replay_observe(replay, alloc_class, (struct block_event){ .size = bytes, .frees = 1 });
	return true;
}
