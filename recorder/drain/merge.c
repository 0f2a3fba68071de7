#include "recorder/drain/merge.h"

#include "common/protocol/stamp.h"
#include "recorder/drain/block_events.h"
#include "recorder/drain/sized_records.h"

#define NO_TICK UINT64_MAX

static void sift_down(struct source *source, size_t index)
{
	struct lane **heap = source->due.items, *lane = heap[index];

	for (size_t child; (child = 2 * index + 1) < source->due.count; index = child) {
		child += child + 1 < source->due.count && heap[child + 1]->next_stamp < heap[child]->next_stamp;
		if (heap[child]->next_stamp >= lane->next_stamp)
			break;
		heap[index] = heap[child];
	}
	heap[index] = lane;
}

/* Returns whether the lane has a record for this round. */
static bool enter_round(struct source *source, struct lane *lane)
{
	struct record record;

	if (!ring_reader_refresh(&lane->reader, source->ring_stride))
		return source_reject(source, "a ring's positions are wrong, or it cannot be mapped");

	enum peek_result result = ring_reader_peek(&lane->reader, &record);

	if (result != PEEK_RECORD)
		return result == PEEK_CORRUPT && source_reject(source, "a record is malformed");
	/* Seen in the last round and still ahead of the clock: waiting for it would leave its thread waiting for ever.
	 */
	if (record.stamp >= source->horizon && record.stamp == lane->deferred_stamp)
		return source_reject(source, "a record's stamp lies in the future");
	lane->next_stamp = lane->deferred_stamp = record.stamp;
	return record.stamp < source->horizon;
}

static bool is_open(const struct source *source)
{
	return !source->corruption && !source->stopped && !source->recording->is_at_limit;
}

static void begin_round(struct source *source)
{
	uint64_t horizon = stamp_horizon(source->header, source->use_tsc);

	source->horizon = MAX(horizon, 1);
	source->due.count = 0;
	if (!is_open(source) || !source_find_lanes(source))
		return;
	vec_for(lane, &source->lanes)
		if (enter_round(source, *lane))
			vec_push(&source->due, *lane);
	for (size_t index = source->due.count / 2; index-- > 0;)
		sift_down(source, index);
}

/* The highest stamp that the first lane may pass before another lane's turn comes. */
static uint64_t turn_limit(const struct source *source)
{
	uint64_t limit = source->horizon - 1;

	for (size_t child = 1; child <= 2 && child < source->due.count; child++)
		limit = MIN(limit, source->due.items[child]->next_stamp);
	return limit;
}

/* Takes the first lane's records until its turn ends. Returns the tick that it must wait for, if that is why. */
static uint64_t take_turn(struct source *source, struct block_batch *batch, uint64_t last_tick)
{
	struct lane *lane = source->due.items[0];
	struct ring_reader reader = lane->reader;
	uint64_t limit = turn_limit(source), owner = lane_owner(lane, source->recording), awaited_tick = NO_TICK;
	struct record record;
	enum peek_result result;

	while ((result = ring_reader_peek(&reader, &record)) == PEEK_RECORD && record.stamp <= limit) {
		if (likely(record.tag < RECORD_FIRST_SIZED)) {
			if (unlikely(!block_batch_add(batch, lane, owner, &record)))
				break;
		} else if (record.tag == RECORD_TIME && record.operand == sizeof(uint64_t)) {
			uint64_t tick = *record.body / TICK_MS;

			if (MIN(tick, last_tick) > source->recording->tick) {
				awaited_tick = MIN(tick, last_tick);
				break;
			}
		} else {
			/* Defining a stack is the one record that need not keep its place among the events. */
			if (record.tag != RECORD_STACK && !block_batch_apply(batch))
				break;
			if (!sized_record_apply(source, lane, record) || source->stopped)
				break;
			owner = lane_owner(lane, source->recording);
		}
		ring_reader_consume(&reader, &record);
	}
	lane->reader = reader;
	if (result == PEEK_CORRUPT)
		source_reject(source, "a record is malformed");
	if (result == PEEK_RECORD && record.stamp < source->horizon)
		lane->next_stamp = record.stamp;
	else
		source->due.items[0] = source->due.items[--source->due.count];
	if (source->due.count > 1)
		sift_down(source, 0);
	return awaited_tick;
}

/* Drains up to the recording's present tick. Returns the next tick for which there are records. */
static uint64_t drain_tick(struct source *source, uint64_t last_tick)
{
	struct block_batch batch;
	uint64_t awaited_tick = NO_TICK;

	block_batch_init(&batch, source);
	while (source->due.count > 0 && awaited_tick == NO_TICK && is_open(source))
		awaited_tick = take_turn(source, &batch, last_tick);
	block_batch_apply(&batch);
	return awaited_tick;
}

void merge_round(struct source *const *sources, size_t count, uint64_t now_ms)
{
	for (size_t i = 0; i < count; i++)
		begin_round(sources[i]);
	for (uint64_t next_tick = 0; next_tick != NO_TICK;) {
		next_tick = NO_TICK;
		for (size_t i = 0; i < count; i++) {
			uint64_t awaited_tick =
				sources[i]->due.count > 0 ? drain_tick(sources[i], now_ms / TICK_MS) : NO_TICK;

			next_tick = MIN(next_tick, awaited_tick);
		}
		if (next_tick != NO_TICK)
			recording_advance(sources[0]->recording, next_tick);
	}
}

void merge_release(struct source *source)
{
	vec_for(lane, &source->lanes)
		ring_reader_release(&(*lane)->reader);
}
