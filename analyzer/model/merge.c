/* Adds a second trace to the report's profile. */
#include "analyzer/model/internals.h"
#include "analyzer/model/tunable_rows.h"
#include "analyzer/read/translation.h"

static void import_run(const struct translation *ids)
{
	struct catalog *to = ids->to;
	const struct catalog *from = ids->from;

	vec_for(original, &from->processes) {
		struct process process = *original;

		process.command = import_name(ids, process.command);
		process.allocator = import_name(ids, process.allocator);
		vec_push(&to->processes, process);
	}
	vec_for(thread, &from->threads)
		vec_push(&to->threads, (struct thread){ ids->first_process + thread->process, thread->tid,
		                                        import_name(ids, thread->name) });
	vec_for(mark, &from->marks)
		vec_push(&to->marks, (struct mark){ import_name(ids, mark->name), ids->first_process + mark->process,
		                                    mark->time_ms });
	tunables_append(to, from, ids->first_process);
	import_remarks(ids);
	to->sample_bytes = MAX(to->sample_bytes, from->sample_bytes);
	to->windowed |= from->windowed;
}

static void add_stack_costs(struct ledger *sum, const struct ledger *more, const struct translation *ids)
{
	const struct ledger *sides[] = { sum, more };
	AUTO_FREE uint32_t *row_of_stack = xcalloc(ids->to->stacks.count, sizeof(*row_of_stack));
	struct ledger merged = { 0 };

	vec_reserve(&merged.stacks, MAX(sum->stacks.count, more->stacks.count));
	vec_for(row, &sum->stacks)
		row_of_stack[row->stack] = 1;
	vec_for(row, &more->stacks)
		row_of_stack[ids->stacks[row->stack]] = 1;
	for (uint32_t stack = 0; stack < ids->to->stacks.count; stack++) {
		if (!row_of_stack[stack])
			continue;
		row_of_stack[stack] = merged.stacks.count;
		vec_push(&merged.stacks, (struct stack_costs){ .stack = stack });
	}
	if (sum->stack_variances.count + more->stack_variances.count > 0)
		vec_extend(&merged.stack_variances, merged.stacks.count);
	for (size_t side = 0; side < LENGTH(sides); side++) {
		for (size_t i = 0; i < sides[side]->stacks.count; i++) {
			const struct stack_costs *row = &sides[side]->stacks.items[i];
			uint32_t index = row_of_stack[side == 0 ? row->stack : ids->stacks[row->stack]];

			costs_add(&merged.stacks.items[index].costs, &row->costs, 1);
			if (i < sides[side]->stack_variances.count)
				variances_add(&merged.stack_variances.items[index],
				              &sides[side]->stack_variances.items[i]);
		}
	}
	vec_free(&sum->stacks);
	vec_free(&sum->stack_variances);
	sum->stacks = merged.stacks;
	sum->stack_variances = merged.stack_variances;
}

static int compare_changes(const void *a, const void *b)
{
	return COMPARE(((const struct stack_change *)a)->stack, ((const struct stack_change *)b)->stack);
}

static void combine_changes(struct timeline_point *point)
{
	size_t count = 0;

	vec_sort(&point->changes, compare_changes);
	vec_for(change, &point->changes) {
		struct stack_change *last = count ? &point->changes.items[count - 1] : NULL;

		if (!last || last->stack != change->stack) {
			point->changes.items[count++] = *change;
			continue;
		}
		last->live_bytes = wrapping_sum(last->live_bytes, change->live_bytes);
		last->allocations = wrapping_sum(last->allocations, change->allocations);
		last->temporary = wrapping_sum(last->temporary, change->temporary);
	}
	point->changes.count = count;
}

/* Each point goes to the first point of `sum` that is not earlier. A run that has ended keeps its last state. */
static void lay_onto_timeline(struct ledger *sum, const struct ledger *more, const uint32_t *stacks)
{
	struct timeline_point state = { 0 };
	size_t next = 0;

	vec_for(point, &sum->timeline) {
		int64_t highest = state.live_bytes;

		for (; next < more->timeline.count && more->timeline.items[next].time_ms <= point->time_ms; next++) {
			state = more->timeline.items[next];
			highest = MAX(highest, state.highest_bytes);
			vec_for(change, &state.changes) {
				vec_push(&point->changes, *change);
				vec_last(&point->changes)->stack = stacks ? stacks[change->stack] : change->stack;
			}
		}
		point->live_bytes = wrapping_sum(point->live_bytes, state.live_bytes);
		point->highest_bytes = wrapping_sum(point->highest_bytes, highest);
		point->allocations = wrapping_sum(point->allocations, state.allocations);
		point->temporary = wrapping_sum(point->temporary, state.temporary);
	}
}

static uint64_t timeline_end(const struct ledger *ledger)
{
	return ledger->timeline.count ? vec_last(&ledger->timeline)->time_ms : 0;
}

/* The runs are laid side by side from their starts, on the points of the longer one. */
static void add_timeline(struct ledger *sum, const struct ledger *more, const uint32_t *stacks)
{
	struct ledger earlier = { .timeline = sum->timeline };
	const struct ledger *longer = timeline_end(more) > timeline_end(sum) ? more : &earlier;

	sum->timeline = (__typeof__(sum->timeline)){ 0 };
	vec_for(point, &longer->timeline)
		vec_push(&sum->timeline, (struct timeline_point){ .time_ms = point->time_ms });
	lay_onto_timeline(sum, &earlier, NULL);
	lay_onto_timeline(sum, more, stacks);
	vec_for(point, &sum->timeline)
		combine_changes(point);
	ledger_destroy(&earlier);
}

static void import_history(struct ledger *sum, const struct history *from, const struct translation *ids)
{
	struct history history = { .process = ids->first_process + from->process };

	vec_for(point, &from->points)
		vec_push(&history.points, *point);
	vec_for(stack, &from->stacks)
		vec_push(&history.stacks, ids->stacks[*stack]);
	vec_for(bytes, &from->live_bytes)
		vec_push(&history.live_bytes, *bytes);
	vec_push(&sum->histories, history);
}

static void add_ledger(struct ledger *sum, const struct ledger *more, const struct translation *ids)
{
	if (more->totals.peak_bytes > sum->totals.peak_bytes)
		sum->peak_at_ms = more->peak_at_ms;
	costs_add(&sum->totals, &more->totals, 1);
	sum->unseen_peak_bytes = wrapping_sum(sum->unseen_peak_bytes, more->unseen_peak_bytes);
	variances_add(&sum->variances, &more->variances);
	add_stack_costs(sum, more, ids);
	vec_for(costs, &more->processes)
		vec_push(&sum->processes, *costs);
	vec_for(costs, &more->threads)
		vec_push(&sum->threads, *costs);
	vec_for(leak, &more->leaks)
		vec_push(&sum->leaks, (struct leak){ ids->stacks[leak->stack], ids->first_thread + leak->thread,
		                                     leak->bytes, leak->allocations });
	for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		sum->allocations_by_size[i] = wrapping_sum(sum->allocations_by_size[i], more->allocations_by_size[i]);
		sum->bytes_by_size[i] = wrapping_sum(sum->bytes_by_size[i], more->bytes_by_size[i]);
		sum->frees_by_age[i] = wrapping_sum(sum->frees_by_age[i], more->frees_by_age[i]);
	}
	add_timeline(sum, more, ids->stacks);
	vec_for(history, &more->histories)
		import_history(sum, history, ids);
	vec_for(age, &more->ages)
		vec_push(&sum->ages, (struct stack_age){ ids->stacks[age->stack], age->bucket, age->blocks });
}

static void add_rss(struct profile *sum, const struct profile *more)
{
	__typeof__(sum->rss) shorter = { 0 };
	size_t next = 0;
	uint64_t bytes = 0;

	vec_for(point, &more->rss)
		vec_push(&shorter, *point);
	if (more->duration_ms > sum->duration_ms || sum->rss.count == 0) {
		__typeof__(sum->rss) longer = shorter;

		shorter = sum->rss;
		sum->rss = longer;
	}
	vec_for(point, &sum->rss) {
		for (size_t first = next; next < shorter.count && shorter.items[next].time_ms <= point->time_ms; next++)
			bytes = MAX(next == first ? 0 : bytes, shorter.items[next].bytes);
		point->bytes += bytes;
	}
	vec_free(&shorter);
	sum->peak_rss_bytes += more->peak_rss_bytes;
	sum->peak_pss_bytes =
		sum->peak_pss_bytes && more->peak_pss_bytes ? sum->peak_pss_bytes + more->peak_pss_bytes : 0;
}

void merge_profile(struct report *report, const struct profile *other)
{
	struct profile *sum = &report->profile;
	struct translation ids = {
		.to = &sum->catalog,
		.from = &other->catalog,
		.first_process = sum->catalog.processes.count,
		.first_thread = sum->catalog.threads.count,
	};

	ids.stacks = merge_stacks(report, &other->catalog, &ids.frames);
	import_run(&ids);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		add_ledger(&sum->ledgers[ledger], &other->ledgers[ledger], &ids);
	vec_for(selected, &other->selected_processes)
		vec_push(&sum->selected_processes, *selected);
	vec_for(traffic, &other->kernel) {
		vec_push(&sum->kernel, *traffic);
		vec_last(&sum->kernel)->stack = ids.stacks[traffic->stack];
	}
	vec_for(row, &other->unfiltered_stacks)
		vec_push(&sum->unfiltered_stacks, (struct stack_costs){ ids.stacks[row->stack], row->costs });
	add_rss(sum, other);
	sum->ends_early |= other->ends_early;
	sum->duration_ms = MAX(sum->duration_ms, other->duration_ms);
	sum->from_heaptrack |= other->from_heaptrack;
	sum->unfinished |= other->unfinished;
	sum->is_being_recorded |= other->is_being_recorded;
	sum->splits_lost_row |= other->splits_lost_row;
	free(ids.stacks);
	free(ids.frames);
}
