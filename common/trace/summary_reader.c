#include <string.h>

#include "common/trace/summary.h"

/* No real figure comes near it, and a few hundred of them can be added without overflow. */
#define MAX_FIGURE (UINT64_C(1) << 55)

ALWAYS_INLINE int64_t read_figure(struct cursor *in)
{
	return (int64_t)cursor_below(in, MAX_FIGURE);
}

ALWAYS_INLINE struct costs read_costs(struct cursor *counts, struct cursor *bytes)
{
	struct costs costs = { 0 };

	costs.allocations = read_figure(counts);
	costs.temporary = read_figure(counts);
	costs.leaked_allocations = read_figure(counts);
	costs.allocated_bytes = (int64_t)cursor_varint(bytes);
	costs.peak_bytes = read_figure(bytes);
	costs.leaked_bytes = read_figure(bytes);
	return costs;
}

static double read_variance(struct cursor *in)
{
	uint64_t bits = cursor_varint(in);
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value >= 0 && value < (double)MAX_FIGURE * (double)MAX_FIGURE ? value : (double)cursor_reject(in);
}

static struct variances read_variances(struct cursor *in)
{
	struct variances variances = { 0 };

	for (size_t column = 0; column < LENGTH(summary_metrics); column++)
		variances.metric[summary_metrics[column]] = read_variance(in);
	variances.allocated_bytes = read_variance(in);
	return variances;
}

static void read_totals(struct ledger *ledger, struct cursor *in)
{
	ledger->totals = read_costs(in, in);
	ledger->peak_at_ms = read_figure(in);
	ledger->variances = read_variances(in);
	for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		ledger->allocations_by_size[bucket] = read_figure(in);
		ledger->bytes_by_size[bucket] = (int64_t)cursor_varint(in);
		ledger->frees_by_age[bucket] = read_figure(in);
	}
}

/* Stacks ascend, so each is given as its distance past the one before. */
static uint32_t read_next_stack(struct cursor *in, size_t next_stack, const struct catalog *catalog)
{
	return next_stack + cursor_below(in, catalog->stacks.count - next_stack);
}

static void read_rows(struct ledger *ledger, const struct catalog *catalog, struct cursor *sections)
{
	struct cursor *stacks = &sections[SUMMARY_ROW_STACKS], *variances = &sections[SUMMARY_ROW_VARIANCES];
	size_t next_stack = ledger->stacks.count ? vec_last(&ledger->stacks)->stack + 1 : 0;

	vec_reserve(&ledger->stacks, ledger->stacks.count + MIN(cursor_left(stacks), catalog->stacks.count));
	while (cursor_left(stacks) > 0 && !sections[SUMMARY_ROW_COUNTS].failed) {
		uint32_t stack = read_next_stack(stacks, next_stack, catalog);

		next_stack = stack + 1;
		vec_push(&ledger->stacks, (struct stack_costs){ stack, read_costs(&sections[SUMMARY_ROW_COUNTS],
		                                                                  &sections[SUMMARY_ROW_BYTES]) });
	}
	while (cursor_left(variances) > 0)
		vec_push(&ledger->stack_variances, read_variances(variances));
}

static void read_leaks(struct ledger *ledger, const struct catalog *catalog, struct cursor *in)
{
	struct leak leak = ledger->leaks.count ? *vec_last(&ledger->leaks) : (struct leak){ 0 };

	while (cursor_left(in) > 0) {
		leak.stack += (uint32_t)cursor_signed(in);
		leak.thread += (uint32_t)cursor_signed(in);
		leak.bytes = read_figure(in);
		leak.allocations = read_figure(in);
		if (leak.stack >= catalog->stacks.count || leak.thread >= catalog->threads.count)
			cursor_reject(in);
		vec_push(&ledger->leaks, leak);
	}
}

static void read_points(struct ledger *ledger, struct cursor *in)
{
	while (cursor_left(in) > 0) {
		struct timeline_point point = { .time_ms = read_figure(in) };

		point.live_bytes = read_figure(in);
		point.highest_bytes = read_figure(in);
		point.allocations = read_figure(in);
		point.temporary = read_figure(in);
		if (ledger->timeline.count >= TIMELINE_POINTS ||
		    point.time_ms <= (ledger->timeline.count ? vec_last(&ledger->timeline)->time_ms : 0))
			cursor_reject(in);
		vec_push(&ledger->timeline, point);
	}
}

static void read_changes(struct ledger *ledger, const struct catalog *catalog, struct cursor *in, struct cursor *bytes)
{
	while (cursor_left(in) > 0 && !bytes->failed) {
		size_t index = cursor_below(in, ledger->timeline.count);

		if (in->failed)
			return;

		struct timeline_point *point = &ledger->timeline.items[index];
		size_t next_stack = point->changes.count ? vec_last(&point->changes)->stack + 1 : 0;
		struct stack_change change = { .stack = read_next_stack(in, next_stack, catalog) };

		change.live_bytes = cursor_signed(bytes);
		vec_push(&point->changes, change);
	}
}

static void read_history(struct ledger *ledger, const struct catalog *catalog, struct cursor *in)
{
	struct history history = { .process = cursor_below(in, catalog->processes.count) };
	size_t points = cursor_below(in, HISTORY_POINTS + 1), stacks = cursor_below(in, HISTORY_MAX_STACKS + 1);

	if (points < HISTORY_MIN_POINTS || ledger->histories.count >= catalog->processes.count)
		cursor_reject(in);
	while (history.points.count < points && !in->failed) {
		struct history_point point = { .time_ms = read_figure(in) };

		point.busy_ticks = read_figure(in);
		point.allocations = read_figure(in);
		if (history.points.count > 0 && point.time_ms <= vec_last(&history.points)->time_ms)
			cursor_reject(in);
		vec_push(&history.points, point);
	}
	while (history.stacks.count < stacks && !in->failed) {
		uint64_t live = 0;

		vec_push(&history.stacks, cursor_below(in, catalog->stacks.count));
		for (size_t point = 0; point < points; point++) {
			live += (uint64_t)cursor_signed(in);
			vec_push(&history.live_bytes, (int64_t)(live < MAX_FIGURE ? live : cursor_reject(in)));
		}
	}
	vec_push(&ledger->histories, history);
}

bool summary_read(struct ledger *ledger, const struct catalog *catalog, struct cursor *sections)
{
	if (cursor_left(&sections[SUMMARY_TOTALS]) > 0)
		read_totals(ledger, &sections[SUMMARY_TOTALS]);
	for (struct cursor *in = &sections[SUMMARY_PROCESSES]; cursor_left(in) > 0;)
		vec_push(&ledger->processes, read_costs(in, in));
	for (struct cursor *in = &sections[SUMMARY_THREADS]; cursor_left(in) > 0;)
		vec_push(&ledger->threads, read_costs(in, in));
	read_rows(ledger, catalog, sections);
	read_leaks(ledger, catalog, &sections[SUMMARY_LEAKS]);
	read_points(ledger, &sections[SUMMARY_POINTS]);
	read_changes(ledger, catalog, &sections[SUMMARY_CHANGE_STACKS], &sections[SUMMARY_CHANGE_BYTES]);
	while (cursor_left(&sections[SUMMARY_HISTORIES]) > 0)
		read_history(ledger, catalog, &sections[SUMMARY_HISTORIES]);
	if (cursor_left(&sections[SUMMARY_HISTORY_COUNT]) > 0)
		ledger->has_histories = cursor_varint(&sections[SUMMARY_HISTORY_COUNT]) == ledger->histories.count;
	for (unsigned tag = 0; tag < MAX_SECTIONS; tag++)
		if (sections[tag].failed)
			return false;
	return true;
}

static bool timeline_adds_up(const struct ledger *ledger)
{
	int64_t live_bytes = 0;

	vec_for(point, &ledger->timeline) {
		uint64_t moved_bytes = 0;

		vec_for(change, &point->changes) {
			uint64_t size =
				change->live_bytes < 0 ? -(uint64_t)change->live_bytes : (uint64_t)change->live_bytes;

			if (size >= MAX_FIGURE || (moved_bytes += size) >= MAX_FIGURE)
				return false;
			live_bytes += change->live_bytes;
		}
		if (live_bytes != point->live_bytes)
			return false;
	}
	return ledger->timeline.count > 0;
}

bool summary_is_consistent(const struct ledger *ledger, const struct catalog *catalog)
{
	struct costs left = ledger->totals;
	int64_t leaked_bytes = left.leaked_bytes;

	/* Counting down from the totals finds an excess before it can overflow. */
	vec_for(row, &ledger->stacks) {
		for (size_t column = 0; column < LENGTH(summary_metrics); column++)
			if ((left.metric[summary_metrics[column]] -= row->costs.metric[summary_metrics[column]]) < 0)
				return false;
	}
	vec_for(leak, &ledger->leaks)
		if ((leaked_bytes -= leak->bytes) < 0)
			return false;
	return (left.allocations | left.temporary | left.peak_bytes | left.leaked_bytes | leaked_bytes) == 0 &&
	       ledger->processes.count == catalog->processes.count && ledger->threads.count == catalog->threads.count &&
	       (ledger->stack_variances.count == 0 || ledger->stack_variances.count == ledger->stacks.count) &&
	       timeline_adds_up(ledger);
}
