#include "common/trace/timeline.h"

#include <assert.h>

void timeline_init(struct timeline *timeline, size_t max_points)
{
	assert(max_points % 2 == 0); /* points merge in pairs */
	*timeline = (struct timeline){ .max_points = max_points, .interval_ticks = 1 };
}

static bool is_no_change(const struct stack_change *change)
{
	return change->live_bytes == 0 && change->allocations == 0 && change->temporary == 0;
}

void timeline_add_change(struct timeline *timeline, struct stack_change change)
{
	if (is_no_change(&change))
		return;
	vec_extend(&timeline->change_of_stack, (size_t)change.stack + 1);

	uint32_t *index = &timeline->change_of_stack.items[change.stack];

	if (*index >= timeline->open.changes.count || timeline->open.changes.items[*index].stack != change.stack) {
		*index = timeline->open.changes.count;
		vec_push(&timeline->open.changes, change);
		return;
	}

	struct stack_change *sum = &timeline->open.changes.items[*index];

	sum->live_bytes += change.live_bytes;
	sum->allocations += change.allocations;
	sum->temporary += change.temporary;
}

/* Gives `totals` a tight copy of the collected changes, and starts collecting anew. */
static struct timeline_point seal(struct timeline *timeline, struct timeline_point totals)
{
	size_t count = 0;

	vec_for(change, &timeline->open.changes)
		count += !is_no_change(change);
	totals.changes = (__typeof__(totals.changes)){ 0 };
	vec_reserve(&totals.changes, count);
	vec_for(change, &timeline->open.changes)
		if (!is_no_change(change))
			vec_push(&totals.changes, *change);
	timeline->open.changes.count = 0;
	return totals;
}

static void merge_neighbours(struct timeline *timeline)
{
	assert(timeline->open.changes.count == 0);
	timeline->points.count /= 2;
	timeline->interval_ticks *= 2;
	for (size_t i = 0; i < timeline->points.count; i++) {
		struct timeline_point *pair = &timeline->points.items[2 * i];

		for (int half = 0; half < 2; half++) {
			vec_for(change, &pair[half].changes)
				timeline_add_change(timeline, *change);
			vec_free(&pair[half].changes);
		}
		pair[1].highest_bytes = MAX(pair[0].highest_bytes, pair[1].highest_bytes);
		timeline->points.items[i] = seal(timeline, pair[1]);
	}
}

void timeline_close_interval(struct timeline *timeline, struct timeline_point totals)
{
	vec_push(&timeline->points, seal(timeline, totals));
	if (timeline->points.count == timeline->max_points)
		merge_neighbours(timeline);
}

/* A radix sort, since a point can hold a million changes and the program's user is waiting. */
static void sort_by_stack(struct timeline_point *point, size_t stack_limit)
{
	enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };
	struct stack_change *from = point->changes.items, *to = xreallocarray(NULL, point->changes.count, sizeof(*to));

	for (unsigned shift = 0; stack_limit >> shift != 0; shift += DIGIT_BITS) {
		size_t starts[DIGITS + 1] = { 0 };
		struct stack_change *sorted = to;

		for (size_t i = 0; i < point->changes.count; i++)
			starts[(from[i].stack >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < point->changes.count; i++)
			sorted[starts[(from[i].stack >> shift) % DIGITS]++] = from[i];
		to = from;
		from = sorted;
	}
	free(to);
	point->changes.items = from;
	point->changes.capacity = point->changes.count;
}

void timeline_finish(struct timeline *timeline, struct timeline_point totals, struct ledger *ledger)
{
	vec_push(&timeline->points, seal(timeline, totals));
	vec_for(point, &timeline->points) {
		sort_by_stack(point, timeline->change_of_stack.count);
		vec_push(&ledger->timeline, *point);
	}
	vec_free(&timeline->points);
	vec_free(&timeline->open.changes);
	vec_free(&timeline->change_of_stack);
}
