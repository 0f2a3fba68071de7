#include "common/trace/tally.h"

#include "common/protocol/sampling.h"

void tally_init(struct tally *tally, const struct catalog *catalog, uint64_t sample_bytes, bool detailed_timeline)
{
	*tally = (struct tally){
		.catalog = catalog,
		.sample_bytes = sample_bytes,
		.detailed = detailed_timeline,
		.lingering_process = NO_PROCESS,
		.max_leaks = SIZE_MAX,
	};
	timeline_init(&tally->timeline, detailed_timeline ? TIMELINE_DETAILED_POINTS : TIMELINE_POINTS);
}

int64_t tally_estimate(const struct tally *tally, const struct kind *kind, uint64_t amount)
{
	return llround((double)amount * sampling_weight(kind->size, tally->sample_bytes));
}

/* Carries what rounding cuts off over to the next count: many kinds with a weight of 1.4 must not each count as 1. */
static int64_t estimate_count(struct tally *tally, const struct kind *kind, uint64_t blocks)
{
	if (tally->sample_bytes == 0 || blocks == 0)
		return (int64_t)blocks;

	double exact = (double)blocks * sampling_weight(kind->size, tally->sample_bytes) + tally->rounding_carry;
	int64_t rounded = llround(exact);

	tally->rounding_carry = exact - (double)rounded;
	return rounded;
}

/* A kind goes on the timeline as a difference: minus its state when first touched, plus its state at the end. */
static void enter_on_timeline(struct tally *tally, const struct kind *kind, int sign)
{
	struct stack_change change = {
		.stack = kind->stack,
		.live_bytes = sign * kind->live_bytes,
		.allocations = sign * tally_scaled(tally, kind, kind->allocations),
		.temporary = sign * (int64_t)kind->temporary,
	};

	tally->so_far.allocations += change.allocations;
	tally->so_far.temporary += change.temporary;
	if (!tally->detailed)
		change.allocations = change.temporary = 0;
	timeline_add_change(&tally->timeline, change);
}

void tally_list_as_changed(struct tally *tally, struct kind *kind)
{
	kind->listed_as_changed = true;
	vec_push(&tally->changed_kinds, kind - tally->kinds.items);
	enter_on_timeline(tally, kind, -1);
}

static struct timeline_point settle_interval(struct tally *tally, uint64_t end_tick)
{
	vec_for(id, &tally->changed_kinds) {
		enter_on_timeline(tally, &tally->kinds.items[*id], 1);
		tally->kinds.items[*id].listed_as_changed = false;
	}
	tally->changed_kinds.count = 0;
	tally->so_far.time_ms = end_tick * tally->catalog->tick_ms;
	tally->so_far.live_bytes = tally->live_bytes;
	tally->so_far.highest_bytes = tally->highest_bytes;
	tally->highest_bytes = tally->live_bytes;
	return tally->so_far;
}

static size_t row_of(struct tally *tally, uint32_t stack)
{
	vec_extend(&tally->row_of_stack, (size_t)stack + 1);
	if (tally->row_of_stack.items[stack] == 0) {
		vec_push(&tally->ledger.stacks, (struct stack_costs){ .stack = stack });
		vec_push(&tally->row_epochs, tally->peak_epoch);
		if (tally->sample_bytes)
			vec_push(&tally->ledger.stack_variances, (struct variances){ 0 });
		tally->row_of_stack.items[stack] = tally->ledger.stacks.count;
	}
	return tally->row_of_stack.items[stack] - 1;
}

/* A share of a peak that has since been passed is void. */
static void renew_row(struct tally *tally, size_t row)
{
	if (tally->row_epochs.items[row] == tally->peak_epoch)
		return;
	tally->row_epochs.items[row] = tally->peak_epoch;
	tally->ledger.stacks.items[row].costs.peak_bytes = 0;
	if (tally->sample_bytes)
		tally->ledger.stack_variances.items[row].metric[METRIC_PEAK] = 0;
}

static struct costs *renewed_thread(struct tally *tally, uint32_t thread)
{
	vec_extend(&tally->ledger.threads, (size_t)thread + 1);
	vec_extend(&tally->thread_epochs, (size_t)thread + 1);
	if (tally->thread_epochs.items[thread] != tally->peak_epoch)
		tally->ledger.threads.items[thread].peak_bytes = 0;
	tally->thread_epochs.items[thread] = tally->peak_epoch;
	return &tally->ledger.threads.items[thread];
}

/* Each sampled block of weight w adds w(w - 1) times its value squared (Horvitz and Thompson's estimator). */
static struct variances variances_of(const struct tally *tally, const struct kind *kind, const struct costs *costs)
{
	double weight = sampling_weight(kind->size, tally->sample_bytes);
	double per_estimated_byte = (weight - 1) * (double)kind->size;
	struct variances variances = { .allocated_bytes = (double)costs->allocated_bytes * per_estimated_byte };

	variances.metric[METRIC_ALLOCATIONS] = (double)kind->allocations * weight * (weight - 1);
	variances.metric[METRIC_PEAK] = (double)costs->peak_bytes * per_estimated_byte;
	variances.metric[METRIC_LEAKED] = (double)costs->leaked_bytes * per_estimated_byte;
	return variances;
}

static void add_leak(struct tally *tally, struct leak leak)
{
	struct leak *last = tally->ledger.leaks.count ? vec_last(&tally->ledger.leaks) : NULL;

	if (last && last->stack == leak.stack && last->thread == leak.thread) {
		last->bytes += leak.bytes;
		last->allocations += leak.allocations;
	} else if (tally->ledger.leaks.count >= tally->max_leaks) {
		tally->leaks_dropped = true;
		vec_free(&tally->ledger.leaks);
	} else if (!tally->leaks_dropped) {
		vec_push(&tally->ledger.leaks, leak);
	}
}

static void fold_into_ledger(struct tally *tally, const struct kind *kind)
{
	struct costs costs = {
		.allocations = estimate_count(tally, kind, kind->allocations),
		.temporary = (int64_t)kind->temporary,
		.peak_bytes = kind->peak_epoch == tally->peak_epoch ? kind->bytes_at_peak : kind->live_bytes,
		.leaked_bytes = kind->live_bytes,
		.leaked_allocations = estimate_count(tally, kind, kind->live_blocks),
		.allocated_bytes = (int64_t)(kind->allocations * (uint64_t)tally_scaled(tally, kind, kind->size)),
	};
	size_t row = row_of(tally, kind->stack);
	unsigned bucket = histogram_bucket(kind->size);

	renew_row(tally, row);
	costs_add(&tally->ledger.stacks.items[row].costs, &costs, 1);
	costs_add(renewed_thread(tally, kind->thread), &costs, 1);
	tally->ledger.allocations_by_size[bucket] += costs.allocations;
	__builtin_add_overflow(tally->ledger.bytes_by_size[bucket], costs.allocated_bytes,
	                       &tally->ledger.bytes_by_size[bucket]);
	if (kind->live_blocks > 0)
		add_leak(tally,
		         (struct leak){ kind->stack, kind->thread, costs.leaked_bytes, costs.leaked_allocations });
	if (tally->sample_bytes) {
		struct variances variances = variances_of(tally, kind, &costs);

		variances_add(&tally->ledger.stack_variances.items[row], &variances);
	}
}

static void retire(struct tally *tally, struct kind *kind)
{
	if (kind->allocations > 0)
		fold_into_ledger(tally, kind);
	if (kind->listed_as_changed)
		enter_on_timeline(tally, kind, 1);
	timeline_add_change(&tally->timeline,
	                    (struct stack_change){ .stack = kind->stack, .live_bytes = -kind->live_bytes });
	tally->live_bytes -= kind->live_bytes;
	*kind = (struct kind){ .listed_as_changed = kind->listed_as_changed, .process = NO_PROCESS };
}

static void retire_process(struct tally *tally, uint32_t id)
{
	struct process_tally *process = &tally->processes.items[id];

	vec_for(kind, &process->kinds)
		if (tally->kinds.items[*kind].process == id)
			retire(tally, &tally->kinds.items[*kind]);
	vec_free(&process->kinds);
	process->live_bytes = 0;
}

static void stop_lingering(struct tally *tally)
{
	if (tally->lingering_process != NO_PROCESS)
		retire_process(tally, tally->lingering_process);
	tally->lingering_process = NO_PROCESS;
}

void tally_end_process(struct tally *tally, uint32_t process)
{
	if (process >= tally->processes.count || !tally->processes.items[process].running)
		return;
	tally->processes.items[process].running = false;
	if (--tally->running_processes == 0)
		tally->lingering_process = process;
	else
		retire_process(tally, process);
}

void tally_define_kind(struct tally *tally, uint32_t id, uint32_t thread, uint32_t stack, uint64_t size, bool counted)
{
	stop_lingering(tally);
	if (id == tally->kinds.count)
		vec_push(&tally->kinds, (struct kind){ .process = NO_PROCESS });

	struct kind *kind = &tally->kinds.items[id];
	uint32_t previous_process = kind->process;

	if (previous_process != NO_PROCESS)
		retire(tally, kind);
	if (!counted)
		return;
	kind->size = size;
	kind->stack = stack;
	kind->thread = thread;
	kind->process = tally->catalog->threads.items[thread].process;
	vec_extend(&tally->processes, (size_t)kind->process + 1);

	struct process_tally *process = &tally->processes.items[kind->process];

	tally->running_processes += !process->running;
	process->running = true;
	if (kind->process != previous_process)
		vec_push(&process->kinds, id);
}

void tally_advance(struct tally *tally, uint64_t tick)
{
	if (tick <= tally->tick)
		return;
	stop_lingering(tally);
	tally->tick = tick;
	for (uint64_t end; (end = timeline_interval_end(&tally->timeline)) <= tick;)
		timeline_close_interval(&tally->timeline, settle_interval(tally, end));
}

static void order_rows_by_stack(struct tally *tally)
{
	struct ledger *ledger = &tally->ledger, ordered = { 0 };

	vec_reserve(&ordered.stacks, ledger->stacks.count);
	vec_for(row, &tally->row_of_stack) {
		if (*row == 0)
			continue;
		renew_row(tally, *row - 1);
		vec_push(&ordered.stacks, ledger->stacks.items[*row - 1]);
		if (tally->sample_bytes)
			vec_push(&ordered.stack_variances, ledger->stack_variances.items[*row - 1]);
	}
	vec_free(&ledger->stacks);
	vec_free(&ledger->stack_variances);
	ledger->stacks = ordered.stacks;
	ledger->stack_variances = ordered.stack_variances;
}

static void add_up(struct tally *tally)
{
	struct ledger *ledger = &tally->ledger;

	ledger->totals = (struct costs){ 0 };
	ledger->peak_at_ms = tally->peak_tick * tally->catalog->tick_ms;
	vec_extend(&ledger->processes, tally->catalog->processes.count);
	for (size_t thread = 0; thread < tally->catalog->threads.count; thread++) {
		const struct costs *costs = renewed_thread(tally, thread);

		costs_add(&ledger->totals, costs, 1);
		costs_add(&ledger->processes.items[tally->catalog->threads.items[thread].process], costs, 1);
	}
	for (size_t process = 0; process < tally->processes.count; process++)
		ledger->processes.items[process].peak_bytes = tally->processes.items[process].peak_bytes;
	vec_for(variances, &ledger->stack_variances)
		variances_add(&ledger->variances, variances);
}

/* Nothing is left of the timeline by now, so the kinds need only be counted. */
static void fold_remaining_kinds(struct tally *tally)
{
	vec_for(kind, &tally->kinds)
		if (kind->allocations > 0)
			fold_into_ledger(tally, kind);
	vec_free(&tally->kinds);
}

void tally_finish(struct tally *tally, struct ledger *ledger)
{
	timeline_finish(&tally->timeline, settle_interval(tally, tally->tick + 1), &tally->ledger);
	fold_remaining_kinds(tally);
	order_rows_by_stack(tally);
	add_up(tally);
	*ledger = tally->ledger;

	vec_for(process, &tally->processes)
		vec_free(&process->kinds);
	vec_free(&tally->processes);
	vec_free(&tally->changed_kinds);
	vec_free(&tally->row_of_stack);
	vec_free(&tally->row_epochs);
	vec_free(&tally->thread_epochs);
}
