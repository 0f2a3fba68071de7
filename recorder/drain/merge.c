#include "recorder/drain/merge.h"

#include "common/protocol/stamp.h"
#include "recorder/drain/block_events.h"
#include "recorder/drain/sized_records.h"

#define NO_TICK UINT64_MAX

static void sift_down(struct process_stream *stream, size_t index)
{
	struct ring_state **heap = stream->due.items, *ring = heap[index];

	for (size_t child; (child = 2 * index + 1) < stream->due.count; index = child) {
		child += child + 1 < stream->due.count && heap[child + 1]->next_stamp < heap[child]->next_stamp;
		if (heap[child]->next_stamp >= ring->next_stamp)
			break;
		heap[index] = heap[child];
	}
	heap[index] = ring;
}

/* Returns whether the ring has a record for this round. */
static bool enter_round(struct process_stream *stream, struct ring_state *ring)
{
	struct record record;

	if (!ring_reader_refresh(&ring->reader, stream->ring_stride))
		return process_stream_reject(stream, "a ring's positions are wrong, or it cannot be mapped");

	enum peek_result result = ring_reader_peek(&ring->reader, &record);

	if (result != PEEK_RECORD)
		return result == PEEK_CORRUPT && process_stream_reject(stream, "a record is malformed");
	/* Still in the future a round later: it would never be drained, and its thread would wait for ever. */
	if (record.stamp >= stream->round_limit && record.stamp == ring->deferred_stamp)
		return process_stream_reject(stream, "a record's stamp lies in the future");
	ring->next_stamp = ring->deferred_stamp = record.stamp;
	return record.stamp < stream->round_limit;
}

static void order_due_rings(struct process_stream *stream)
{
	for (size_t index = stream->due.count / 2; index-- > 0;)
		sift_down(stream, index);
}

static void begin_round(struct process_stream *stream)
{
	uint64_t round_limit = stamp_round_limit(stream->header, stream->use_counter);

	stream->round_limit = MAX(round_limit, 1);
	stream->due.count = 0;
	if (!process_stream_is_open(stream) || !process_stream_map_rings(stream))
		return;
	vec_for(ring, &stream->rings)
		if (enter_round(stream, *ring))
			vec_push(&stream->due, *ring);
	order_due_rings(stream);
}

/* A ring that makes no sense stays due, so that its turn finds that out. */
static void resume_after_tally(struct process_stream *stream)
{
	size_t kept = 0;
	struct record record;

	vec_for(ring, &stream->due) {
		enum peek_result result = ring_reader_peek(&(*ring)->reader, &record);

		(*ring)->next_stamp = result == PEEK_RECORD ? record.stamp : 0;
		if (result != PEEK_EMPTY && (*ring)->next_stamp < stream->round_limit)
			stream->due.items[kept++] = *ring;
	}
	stream->due.count = kept;
	stream->was_tallied = false;
	order_due_rings(stream);
}

static void tally_tick(struct process_stream *const *streams, size_t count, uint64_t last_tick)
{
	for (bool goes_on = true; goes_on;) {
		goes_on = tallier_take(&streams[0]->recording->tallier, streams, count, last_tick);
		for (size_t i = 0; i < count; i++)
			if (streams[i]->was_tallied)
				resume_after_tally(streams[i]);
	}
}

/* The highest stamp that the first ring may pass before another ring's turn comes. */
static uint64_t turn_limit(const struct process_stream *stream)
{
	uint64_t limit = stream->round_limit - 1;

	for (size_t child = 1; child <= 2 && child < stream->due.count; child++)
		limit = MIN(limit, stream->due.items[child]->next_stamp);
	return limit;
}

/* Takes the first ring's records until its turn ends. Returns the tick that it must wait for, if that is why. */
static uint64_t take_turn(struct process_stream *stream, struct block_batch *batch, uint64_t last_tick)
{
	struct ring_state *ring = stream->due.items[0];
	struct ring_reader reader = ring->reader;
	uint64_t limit = turn_limit(stream), owner = ring_state_owner(ring, stream->recording), awaited_tick = NO_TICK;
	struct record record;
	enum peek_result result;

	while ((result = ring_reader_peek(&reader, &record)) == PEEK_RECORD && record.stamp <= limit) {
		if (likely(record.tag < RECORD_FIRST_SIZED)) {
			if (unlikely(!block_batch_add(batch, ring, owner, &record)))
				break;
		} else if (record.tag == RECORD_TIME && record.operand == sizeof(uint64_t)) {
			uint64_t tick = recording_tick_at(stream->recording, *record.body);

			if (MIN(tick, last_tick) > stream->recording->tick) {
				awaited_tick = MIN(tick, last_tick);
				break;
			}
		} else if (record.tag == RECORD_STACK) {
			if (!block_batch_add_stack(batch, record.body, record.operand / sizeof(uint64_t)))
				break;
		} else {
			if (!block_batch_apply(batch) || !sized_record_apply(stream, ring, record) || stream->stopped)
				break;
			owner = ring_state_owner(ring, stream->recording);
		}
		ring_reader_consume(&reader, &record);
	}
	ring->reader = reader;
	if (result == PEEK_CORRUPT)
		process_stream_reject(stream, "a record is malformed");
	if (result == PEEK_RECORD && record.stamp < stream->round_limit)
		ring->next_stamp = record.stamp;
	else
		stream->due.items[0] = stream->due.items[--stream->due.count];
	if (stream->due.count > 1)
		sift_down(stream, 0);
	return awaited_tick;
}

/* Drains up to the recording's present tick. Returns the next tick for which there are records. */
static uint64_t drain_tick(struct process_stream *stream, uint64_t last_tick)
{
	struct block_batch batch;
	uint64_t awaited_tick = NO_TICK;

	block_batch_init(&batch, stream);
	while (stream->due.count > 0 && awaited_tick == NO_TICK && process_stream_is_open(stream))
		awaited_tick = take_turn(stream, &batch, last_tick);
	block_batch_apply(&batch);
	return awaited_tick;
}

void merge_round(struct process_stream *const *streams, size_t count, uint64_t now_ms)
{
	if (count == 0)
		return;

	struct recording *recording = streams[0]->recording;

	for (size_t i = 0; i < count; i++)
		begin_round(streams[i]);
	for (uint64_t next_tick = 0; next_tick != NO_TICK;) {
		next_tick = NO_TICK;
		tally_tick(streams, count, now_ms / TICK_MS);
		for (size_t i = 0; i < count; i++) {
			uint64_t awaited_tick =
				streams[i]->due.count > 0 ? drain_tick(streams[i], now_ms / TICK_MS) : NO_TICK;

			next_tick = MIN(next_tick, awaited_tick);
		}
		if (next_tick != NO_TICK)
			recording_advance(recording, next_tick);
	}
}

void merge_release(struct process_stream *stream)
{
	vec_for(ring, &stream->rings)
		ring_reader_release(&(*ring)->reader);
}
