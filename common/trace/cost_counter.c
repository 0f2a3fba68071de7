#include "common/trace/cost_counter.h"

#include <assert.h>

#include "common/protocol/sampling.h"

void cost_counter_init(struct cost_counter *counter, const struct catalog *catalog, uint64_t sample_bytes,
                       bool detailed_timeline)
{
	*counter = (struct cost_counter){
		.catalog = catalog,
		.sample_bytes = sample_bytes,
		.detailed = detailed_timeline,
		.lingering_process = NO_PROCESS,
		.max_leaks = SIZE_MAX,
	};
	timeline_init(&counter->timeline, detailed_timeline ? TIMELINE_DETAILED_POINTS : TIMELINE_POINTS);
}

int64_t cost_counter_estimate(const struct cost_counter *counter, const struct allocation_class *alloc_class,
                              uint64_t amount)
{
	return llround((double)amount * sampling_weight(alloc_class->size, counter->sample_bytes));
}

/* Carries what rounding cuts off over to the next count: many classes with a weight of 1.4 must not each count as 1. */
static int64_t estimate_count(struct cost_counter *counter, const struct allocation_class *alloc_class, uint64_t blocks)
{
	if (counter->sample_bytes == 0 || blocks == 0)
		return (int64_t)blocks;

	double exact =
		(double)blocks * sampling_weight(alloc_class->size, counter->sample_bytes) + counter->rounding_carry;
	int64_t rounded = llround(exact);

	counter->rounding_carry = exact - (double)rounded;
	return rounded;
}

/* A class goes on the timeline as a difference: minus its state when first touched, plus its state at the end. */
static void enter_on_timeline(struct cost_counter *counter, const struct allocation_class *alloc_class, int sign)
{
	struct stack_change change = {
		.stack = alloc_class->stack,
		.live_bytes = sign * alloc_class->live_bytes,
		.allocations = sign * cost_counter_scaled(counter, alloc_class, alloc_class->allocations),
		.temporary = sign * (int64_t)alloc_class->temporary,
	};

	counter->so_far.allocations += change.allocations;
	counter->so_far.temporary += change.temporary;
	if (!counter->detailed)
		change.allocations = change.temporary = 0;
	timeline_add_change(&counter->timeline, change);
}

void cost_counter_list_as_changed(struct cost_counter *counter, struct allocation_class *alloc_class)
{
	alloc_class->listed_as_changed = true;
	vec_push(&counter->changed_classes, alloc_class - counter->classes.items);
	enter_on_timeline(counter, alloc_class, -1);
}

static struct timeline_point settle_interval(struct cost_counter *counter, uint64_t end_tick)
{
	vec_for(id, &counter->changed_classes) {
		enter_on_timeline(counter, &counter->classes.items[*id], 1);
		counter->classes.items[*id].listed_as_changed = false;
	}
	counter->changed_classes.count = 0;
	counter->so_far.time_ms = end_tick * counter->catalog->tick_ms;
	counter->so_far.live_bytes = counter->live_bytes;
	counter->so_far.highest_bytes = counter->highest_bytes;
	counter->highest_bytes = counter->live_bytes;
	return counter->so_far;
}

void cost_counter_list_as_busy(struct cost_counter *counter, enum process_id id)
{
	struct process_counter *process = &counter->processes.items[id];

	process->is_busy = true;
	process->latest.time_ms = (counter->tick + 1) * counter->catalog->tick_ms;
	process->latest.busy_ticks++;
	vec_push(&counter->busy_processes, id);
}

/* A class that passed to another process and came back is listed twice. */
static void list_each_class_once(struct cost_counter *counter, enum process_id id)
{
	struct process_counter *process = &counter->processes.items[id];
	AUTO_IDMAP listed = { 0 };
	size_t kept = 0;

	vec_for(class_id, &process->classes)
		if (counter->classes.items[*class_id].process == id && idmap_number(&listed, *class_id) > kept)
			process->classes.items[kept++] = *class_id;
	process->classes.count = kept;
	process->may_list_class_twice = false;
}

static void take_history_point(struct cost_counter *counter, enum process_id id)
{
	struct process_counter *process = &counter->processes.items[id];
	struct live_stack {
		enum stack_id stack;
		int64_t bytes;
	};
	AUTO_FREE VEC(struct live_stack) stacks = { 0 };
	AUTO_IDMAP numbers = { 0 };

	process->latest.allocations = process->allocations;
	history_add_point(&process->history, process->latest);
	if (process->may_list_class_twice)
		list_each_class_once(counter, id);
	idmap_reserve(&numbers, process->live_stacks);
	vec_for(class_id, &process->classes) {
		const struct allocation_class *alloc_class = &counter->classes.items[*class_id];

		if (alloc_class->process != id || alloc_class->live_bytes <= 0)
			continue;
		vec_item_for(&stacks, &numbers, alloc_class->stack, (struct live_stack){ alloc_class->stack, 0 })
			->bytes += alloc_class->live_bytes;
	}
	process->live_stacks = stacks.count;
	vec_for(live, &stacks)
		history_set_live_bytes(&process->history, live->stack, live->bytes, process->live_bytes);
}

static void end_tick(struct cost_counter *counter)
{
	vec_for(id, &counter->busy_processes) {
		struct process_counter *process = &counter->processes.items[*id];

		process->is_busy = false;
		if (process->running && history_point_is_due(&process->history, process->latest,
		                                             counter->catalog->tick_ms, process->classes.count))
			take_history_point(counter, *id);
	}
	counter->busy_processes.count = 0;
}

/* Of very many processes, the later ones keep fewer stacks. */
static void end_history(struct cost_counter *counter, enum process_id id)
{
	enum { AMPLE_STACKS = 1 << 16, FEWEST_STACKS = 4, SHARE = 32 };
	struct process_counter *process = &counter->processes.items[id];
	const struct history *so_far = &process->history.history;
	size_t spare = AMPLE_STACKS - MIN(counter->history_stacks, AMPLE_STACKS);

	if (so_far->points.count >= HISTORY_MIN_POINTS - 1 &&
	    vec_last(&so_far->points)->time_ms < process->latest.time_ms)
		take_history_point(counter, id);

	struct history history =
		history_finish(&process->history, MIN(MAX(spare / SHARE, FEWEST_STACKS), HISTORY_MAX_STACKS));

	process->history = (struct history_builder){ 0 };
	history.process = id;
	counter->history_stacks += history.stacks.count;
	if (history.stacks.count > 0)
		vec_push(&counter->ledger.histories, history);
}

static struct costs *renewed_thread(struct cost_counter *counter, enum thread_id thread)
{
	vec_extend(&counter->ledger.threads, (size_t)thread + 1);
	vec_extend(&counter->thread_epochs, (size_t)thread + 1);
	if (counter->thread_epochs.items[thread] != counter->peak_epoch)
		counter->ledger.threads.items[thread].peak_bytes = 0;
	counter->thread_epochs.items[thread] = counter->peak_epoch;
	return &counter->ledger.threads.items[thread];
}

/* Each sampled block of weight w adds w(w - 1) times its value squared (Horvitz and Thompson's estimator). */
static struct variances variances_of(const struct cost_counter *counter, const struct allocation_class *alloc_class,
                                     const struct costs *costs)
{
	double weight = sampling_weight(alloc_class->size, counter->sample_bytes);
	double per_estimated_byte = (weight - 1) * (double)alloc_class->size;
	struct variances variances = { .allocated_bytes = (double)costs->allocated_bytes * per_estimated_byte };

	variances.metric[METRIC_ALLOCATIONS] = (double)alloc_class->allocations * weight * (weight - 1);
	variances.metric[METRIC_PEAK] = (double)costs->peak_bytes * per_estimated_byte;
	variances.metric[METRIC_LEAKED] = (double)costs->leaked_bytes * per_estimated_byte;
	return variances;
}

static void add_leak(struct cost_counter *counter, struct leak leak)
{
	struct leak *last = counter->ledger.leaks.count ? vec_last(&counter->ledger.leaks) : NULL;

	if (last && last->stack == leak.stack && last->thread == leak.thread) {
		last->bytes += leak.bytes;
		last->allocations += leak.allocations;
	} else if (counter->ledger.leaks.count >= counter->max_leaks) {
		counter->leaks_dropped = true;
		vec_free(&counter->ledger.leaks);
	} else if (!counter->leaks_dropped) {
		vec_push(&counter->ledger.leaks, leak);
	}
}

static void fold_into_ledger(struct cost_counter *counter, const struct allocation_class *alloc_class)
{
	struct costs costs = {
		.allocations = estimate_count(counter, alloc_class, alloc_class->allocations),
		.temporary = (int64_t)alloc_class->temporary,
		.peak_bytes = alloc_class->peak_epoch == counter->peak_epoch ? alloc_class->bytes_at_peak
		                                                             : alloc_class->live_bytes,
		.leaked_bytes = alloc_class->live_bytes,
		.leaked_allocations = estimate_count(counter, alloc_class, alloc_class->live_blocks),
		.allocated_bytes = (int64_t)(alloc_class->allocations *
		                             (uint64_t)cost_counter_scaled(counter, alloc_class, alloc_class->size)),
	};
	struct variances variances;
	unsigned bucket = histogram_bucket(alloc_class->size);

	if (counter->sample_bytes)
		variances = variances_of(counter, alloc_class, &costs);
	stack_totals_add(&counter->stacks, alloc_class->stack, &costs, counter->sample_bytes ? &variances : NULL,
	                 counter->peak_epoch);
	costs_add(renewed_thread(counter, alloc_class->thread), &costs, 1);
	counter->ledger.allocations_by_size[bucket] += costs.allocations;
	__builtin_add_overflow(counter->ledger.bytes_by_size[bucket], costs.allocated_bytes,
	                       &counter->ledger.bytes_by_size[bucket]);
	if (alloc_class->live_blocks > 0)
		add_leak(counter, (struct leak){ alloc_class->stack, alloc_class->thread, costs.leaked_bytes,
		                                 costs.leaked_allocations });
}

static bool has_costs(const struct allocation_class *alloc_class)
{
	return alloc_class->allocations > 0 || (alloc_class->is_carried && alloc_class->process != NO_PROCESS);
}

static void retire(struct cost_counter *counter, struct allocation_class *alloc_class)
{
	if (has_costs(alloc_class))
		fold_into_ledger(counter, alloc_class);
	if (alloc_class->listed_as_changed)
		enter_on_timeline(counter, alloc_class, 1);
	timeline_add_change(&counter->timeline, (struct stack_change){ .stack = alloc_class->stack,
	                                                               .live_bytes = -alloc_class->live_bytes });
	counter->live_bytes -= alloc_class->live_bytes;
	*alloc_class =
		(struct allocation_class){ .listed_as_changed = alloc_class->listed_as_changed, .process = NO_PROCESS };
}

static void retire_process(struct cost_counter *counter, enum process_id id)
{
	struct process_counter *process = &counter->processes.items[id];

	vec_for(class_id, &process->classes)
		if (counter->classes.items[*class_id].process == id)
			retire(counter, &counter->classes.items[*class_id]);
	vec_free(&process->classes);
	process->live_bytes = 0;
}

static void stop_lingering(struct cost_counter *counter)
{
	if (counter->lingering_process != NO_PROCESS)
		retire_process(counter, counter->lingering_process);
	counter->lingering_process = NO_PROCESS;
}

void cost_counter_end_process(struct cost_counter *counter, enum process_id process)
{
	if (process >= counter->processes.count || !counter->processes.items[process].running)
		return;
	counter->processes.items[process].running = false;
	end_history(counter, process);
	assert(counter->running_processes > 0);
	if (--counter->running_processes == 0)
		counter->lingering_process = process;
	else
		retire_process(counter, process);
}

void cost_counter_define_class(struct cost_counter *counter, uint32_t id, enum thread_id thread, enum stack_id stack,
                               uint64_t size, bool counted)
{
	assert(id <= counter->classes.count);
	stop_lingering(counter);
	if (id == counter->classes.count)
		vec_push(&counter->classes, (struct allocation_class){ .process = NO_PROCESS });

	struct allocation_class *alloc_class = &counter->classes.items[id];
	enum process_id previous_process = alloc_class->process;

	if (previous_process != NO_PROCESS) {
		counter->processes.items[previous_process].may_list_class_twice |=
			!counted || counter->catalog->threads.items[thread].process != previous_process;
		retire(counter, alloc_class);
	}
	if (!counted)
		return;
	alloc_class->size = size;
	alloc_class->stack = stack;
	alloc_class->thread = thread;
	alloc_class->process = counter->catalog->threads.items[thread].process;
	vec_extend(&counter->processes, (size_t)alloc_class->process + 1);

	struct process_counter *process = &counter->processes.items[alloc_class->process];

	counter->running_processes += !process->running;
	process->running = true;
	if (alloc_class->process != previous_process)
		vec_push(&process->classes, id);
}

void cost_counter_carry(struct cost_counter *counter, struct allocation_class *alloc_class, uint32_t blocks,
                        uint64_t bytes)
{
	alloc_class->is_carried = true;
	alloc_class->live_blocks = blocks;
	cost_counter_add_bytes(counter, alloc_class,
	                       counter->sample_bytes
	                               ? blocks * cost_counter_scaled(counter, alloc_class, alloc_class->size)
	                               : (int64_t)bytes);
	cost_counter_note_rise(counter, &counter->processes.items[alloc_class->process]);
}

void cost_counter_drop_live(struct cost_counter *counter, enum process_id process)
{
	if (process >= counter->processes.count || !counter->processes.items[process].running)
		return;
	vec_for(class_id, &counter->processes.items[process].classes) {
		struct allocation_class *alloc_class = &counter->classes.items[*class_id];

		if (alloc_class->process == process && alloc_class->live_blocks > 0) {
			cost_counter_add_bytes(counter, alloc_class, -alloc_class->live_bytes);
			alloc_class->live_blocks = 0;
		}
	}
}

void cost_counter_end_part(struct cost_counter *counter)
{
	stop_lingering(counter);
	for (enum process_id process = 0; process < counter->processes.count; process++) {
		cost_counter_drop_live(counter, process);
		retire_process(counter, process);
	}
	counter->classes.count = counter->changed_classes.count = 0;
}

static void unshare_history(struct history *history)
{
	vec_unshare(&history->points);
	vec_unshare(&history->stacks);
	vec_unshare(&history->live_bytes);
}

struct cost_counter cost_counter_copy(const struct cost_counter *counter)
{
	struct cost_counter copy = *counter;

	vec_unshare(&copy.classes);
	vec_unshare(&copy.changed_classes);
	stack_totals_unshare(&copy.stacks);
	vec_unshare(&copy.thread_epochs);
	vec_unshare(&copy.busy_processes);
	vec_unshare(&copy.processes);
	vec_for(process, &copy.processes) {
		vec_unshare(&process->classes);
		unshare_history(&process->history.history);
		idmap_unshare(&process->history.row_of_stack);
	}
	timeline_unshare(&copy.timeline);
	/* The ledger's other lists are empty until the end. */
	vec_unshare(&copy.ledger.threads);
	vec_unshare(&copy.ledger.leaks);
	vec_unshare(&copy.ledger.ages);
	vec_unshare(&copy.ledger.histories);
	vec_for(history, &copy.ledger.histories)
		unshare_history(history);
	return copy;
}

void cost_counter_advance(struct cost_counter *counter, uint64_t tick)
{
	if (tick <= counter->tick)
		return;
	stop_lingering(counter);
	end_tick(counter);
	counter->tick = tick;
	for (uint64_t end; (end = timeline_interval_end(&counter->timeline)) <= tick;)
		timeline_close_interval(&counter->timeline, settle_interval(counter, end));
}

static void add_up(struct cost_counter *counter)
{
	struct ledger *ledger = &counter->ledger;

	ledger->totals = (struct costs){ 0 };
	ledger->peak_at_ms = counter->peak_tick * counter->catalog->tick_ms;
	vec_extend(&ledger->processes, counter->catalog->processes.count);
	for (size_t thread = 0; thread < counter->catalog->threads.count; thread++) {
		const struct costs *costs = renewed_thread(counter, thread);

		costs_add(&ledger->totals, costs, 1);
		costs_add(&ledger->processes.items[counter->catalog->threads.items[thread].process], costs, 1);
	}
	for (size_t process = 0; process < counter->processes.count; process++)
		ledger->processes.items[process].peak_bytes = counter->processes.items[process].peak_bytes;
	vec_for(variances, &ledger->stack_variances)
		variances_add(&ledger->variances, variances);
}

/* Nothing is left of the timeline by now, so the classes need only be counted. */
static void fold_remaining_classes(struct cost_counter *counter)
{
	vec_for(class_id, &counter->classes)
		if (has_costs(class_id))
			fold_into_ledger(counter, class_id);
	vec_free(&counter->classes);
}

void cost_counter_finish(struct cost_counter *counter, struct ledger *ledger)
{
	timeline_close_last_interval(&counter->timeline, settle_interval(counter, counter->tick + 1));
	for (size_t process = 0; process < counter->processes.count; process++)
		end_history(counter, process);
	counter->ledger.has_histories = true;
	fold_remaining_classes(counter);
	stack_totals_finish(&counter->stacks, counter->peak_epoch, &counter->ledger);
	timeline_finish(&counter->timeline, &counter->ledger);
	add_up(counter);
	*ledger = counter->ledger;

	vec_for(process, &counter->processes)
		vec_free(&process->classes);
	vec_free(&counter->processes);
	vec_free(&counter->busy_processes);
	vec_free(&counter->changed_classes);
	vec_free(&counter->thread_epochs);
}
