#include "common/trace/history.h"

enum {
	MIN_GAP_MS = 20,
	CLASSES_PER_GAP_MS = 2500, /* keeps the points near 1% of the time */
	MIN_TRACKED_BYTES = 256,
	MIN_TRACKED_SHARE = 16384, /* one part in so many of the process's live bytes */
	MAX_TRACKED_STACKS = 32768,
};

void history_destroy(struct history *history)
{
	vec_free(&history->points);
	vec_free(&history->stacks);
	vec_free(&history->live_bytes);
}

bool history_point_is_due(const struct history_builder *builder, struct history_point now, uint64_t tick_ms,
                          size_t class_count)
{
	const struct history *history = &builder->history;

	if (history->points.count == 0)
		return now.busy_ticks > 1 || tick_ms >= MIN_GAP_MS;
	return (now.busy_ticks - vec_last(&history->points)->busy_ticks) >> builder->doublings > 0 &&
	       now.time_ms - vec_last(&history->points)->time_ms >= MAX(MIN_GAP_MS, class_count / CLASSES_PER_GAP_MS);
}

static void drop_every_other_point(struct history_builder *builder)
{
	enum { KEPT = HISTORY_POINTS / 2 };
	struct history *history = &builder->history;

	for (size_t point = 0; point < KEPT; point++)
		history->points.items[point] = history->points.items[2 * point + 1];
	history->points.count = KEPT;
	for (size_t row = 0; row < history->stacks.count; row++) {
		int64_t *live = &history->live_bytes.items[row * HISTORY_POINTS];

		for (size_t point = 0; point < HISTORY_POINTS; point++)
			live[point] = point < KEPT ? live[2 * point + 1] : 0;
	}
	while (vec_last(&history->points)->busy_ticks >> (builder->doublings + 1) >= KEPT)
		builder->doublings++;
}

void history_add_point(struct history_builder *builder, struct history_point point)
{
	if (builder->history.points.count == HISTORY_POINTS)
		drop_every_other_point(builder);
	vec_push(&builder->history.points, point);
}

void history_set_live_bytes(struct history_builder *builder, enum stack_id stack, int64_t bytes, int64_t process_bytes)
{
	struct history *history = &builder->history;
	uint32_t row = idmap_get(&builder->row_of_stack, stack);

	if (row == 0) {
		if (bytes < MAX(MIN_TRACKED_BYTES, process_bytes / MIN_TRACKED_SHARE) ||
		    history->stacks.count >= MAX_TRACKED_STACKS)
			return;
		vec_push(&history->stacks, stack);
		idmap_put(&builder->row_of_stack, stack, row = history->stacks.count);
		vec_extend(&history->live_bytes, history->stacks.count * HISTORY_POINTS);
	}
	history->live_bytes.items[(size_t)(row - 1) * HISTORY_POINTS + history->points.count - 1] = bytes;
}

struct movement {
	int64_t bytes;
	size_t row;
};

static int by_movement(const void *left, const void *right)
{
	const struct movement *a = left, *b = right;

	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->row, b->row);
}

/* Start-up fills many stacks once, and a clean-up empties them. Neither may push a slow leak off the list. */
static int64_t movement_of(const int64_t *live, size_t count)
{
	int64_t lowest = INT64_MAX, highest = 0;

	for (size_t point = count / 4; point < count - 1; point++) {
		lowest = MIN(lowest, live[point]);
		highest = MAX(highest, live[point]);
	}
	return MAX(highest, live[count - 1]) - lowest;
}

struct history history_finish(struct history_builder *builder, size_t max_stacks)
{
	struct history *all = &builder->history, kept = { 0 };
	AUTO_FREE VEC(struct movement) moved = { 0 };
	size_t count = all->points.count;

	for (size_t row = 0; count >= HISTORY_MIN_POINTS && row < all->stacks.count; row++) {
		int64_t bytes = movement_of(&all->live_bytes.items[row * HISTORY_POINTS], count);

		if (bytes > 0)
			vec_push(&moved, (struct movement){ bytes, row });
	}
	vec_sort(&moved, by_movement);
	moved.count = MIN(moved.count, max_stacks);
	vec_for(stack, &moved) {
		vec_push(&kept.stacks, all->stacks.items[stack->row]);
		for (size_t point = 0; point < count; point++)
			vec_push(&kept.live_bytes, all->live_bytes.items[stack->row * HISTORY_POINTS + point]);
	}
	for (size_t point = 0; moved.count > 0 && point < count; point++)
		vec_push(&kept.points, all->points.items[point]);
	history_destroy(all);
	idmap_destroy(&builder->row_of_stack);
	return kept;
}
