#include "common/trace/timeline.h"

#include <assert.h>

#include "common/base/radix_sort.h"

enum { FIRST_SORT_AT = 1 << 15 };

void timeline_init(struct timeline *timeline, size_t max_points)
{
	assert(max_points % 2 == 0); /* points merge in pairs */
	*timeline = (struct timeline){ .sort_at = FIRST_SORT_AT, .max_points = max_points, .interval_ticks = 1 };
}

static bool is_no_change(const struct stack_change *change)
{
	return change->live_bytes == 0 && change->allocations == 0 && change->temporary == 0;
}

static void add_to(struct stack_change *sum, const struct stack_change *change)
{
	sum->live_bytes += change->live_bytes;
	sum->allocations += change->allocations;
	sum->temporary += change->temporary;
}

static uint64_t stack_of(const struct stack_change *change)
{
	return change->stack;
}

/* Leaves one change for each stack that has any, in order. */
static void sum_up_open(struct timeline *timeline)
{
	struct stack_change *changes = timeline->open.items;
	size_t count = 0;

	radix_sort(changes, timeline->open.count, stack_of);
	vec_for(change, &timeline->open) {
		if (count > 0 && changes[count - 1].stack == change->stack)
			add_to(&changes[count - 1], change);
		else
			changes[count++] = *change;
		count -= is_no_change(&changes[count - 1]);
	}
	timeline->open.count = count;
	timeline->sort_at = FIRST_SORT_AT + 2 * count;
}

void timeline_add_change(struct timeline *timeline, struct stack_change change)
{
	if (is_no_change(&change))
		return;
	vec_push(&timeline->open, change);
	if (timeline->open.count >= timeline->sort_at)
		sum_up_open(timeline);
}

/* `last_stack` is that of the change before. */
static void pack(struct closed_interval *interval, const struct stack_change *change, uint32_t *last_stack)
{
	bool has_counts = change->allocations != 0 || change->temporary != 0;

	buffer_varint(&interval->changes, 2 * (uint64_t)(change->stack - *last_stack) + has_counts);
	buffer_signed(&interval->changes, change->live_bytes);
	if (has_counts) {
		buffer_signed(&interval->changes, change->allocations);
		buffer_signed(&interval->changes, change->temporary);
	}
	interval->change_count++;
	*last_stack = change->stack;
}

struct unpacker {
	struct cursor in;
	struct stack_change change;
	bool has_change;
};

static void unpack_next(struct unpacker *from)
{
	from->has_change = cursor_left(&from->in) > 0;

	uint64_t head = cursor_varint(&from->in);

	from->change.stack += head / 2;
	from->change.live_bytes = cursor_signed(&from->in);
	from->change.allocations = head % 2 ? cursor_signed(&from->in) : 0;
	from->change.temporary = head % 2 ? cursor_signed(&from->in) : 0;
}

static struct unpacker unpack_first(const struct closed_interval *interval)
{
	struct unpacker from = { .in = cursor_over(interval->changes.items, interval->changes.count) };

	unpack_next(&from);
	return from;
}

static struct closed_interval merge_pair(struct closed_interval pair[2])
{
	struct closed_interval merged = { .totals = pair[1].totals };
	struct unpacker from[] = { unpack_first(&pair[0]), unpack_first(&pair[1]) };
	uint32_t last_stack = 0;

	merged.totals.highest_bytes = MAX(pair[0].totals.highest_bytes, pair[1].totals.highest_bytes);
	while (from[0].has_change || from[1].has_change) {
		bool takes_second =
			!from[0].has_change || (from[1].has_change && from[1].change.stack < from[0].change.stack);
		struct stack_change sum = { .stack = from[takes_second].change.stack };

		for (struct unpacker *half = from; half < from + LENGTH(from); half++) {
			if (half->has_change && half->change.stack == sum.stack) {
				add_to(&sum, &half->change);
				unpack_next(half);
			}
		}
		if (!is_no_change(&sum))
			pack(&merged, &sum, &last_stack);
	}
	vec_free(&pair[0].changes);
	vec_free(&pair[1].changes);
	return merged;
}

void timeline_close_last_interval(struct timeline *timeline, struct timeline_point totals)
{
	struct closed_interval interval = { .totals = totals };
	uint32_t last_stack = 0;

	sum_up_open(timeline);
	vec_for(change, &timeline->open)
		pack(&interval, change, &last_stack);
	timeline->open.count = 0;
	vec_push(&timeline->closed, interval);
}

void timeline_close_interval(struct timeline *timeline, struct timeline_point totals)
{
	timeline_close_last_interval(timeline, totals);
	if (timeline->closed.count < timeline->max_points)
		return;
	timeline->closed.count /= 2;
	timeline->interval_ticks *= 2;
	for (size_t i = 0; i < timeline->closed.count; i++)
		timeline->closed.items[i] = merge_pair(&timeline->closed.items[2 * i]);
}

void timeline_unshare(struct timeline *timeline)
{
	vec_unshare(&timeline->open);
	vec_unshare(&timeline->closed);
	vec_for(interval, &timeline->closed)
		vec_unshare(&interval->changes);
}

void timeline_finish(struct timeline *timeline, struct ledger *ledger)
{
	vec_free(&timeline->open);
	vec_for(interval, &timeline->closed) {
		struct timeline_point point = interval->totals;

		vec_reserve(&point.changes, interval->change_count);
		for (struct unpacker from = unpack_first(interval); from.has_change; unpack_next(&from))
			vec_push(&point.changes, from.change);
		vec_push(&ledger->timeline, point);
		vec_free(&interval->changes);
	}
	vec_free(&timeline->closed);
}
