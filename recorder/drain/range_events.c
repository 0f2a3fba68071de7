#include "recorder/drain/range_events.h"

#include "common/protocol/limits.h"
#include "recorder/drain/module_allocators.h"

enum { MAX_PENDING_UNMAPS = 64 };

static struct event_sink *sink_of(struct process_stream *stream)
{
	struct event_sink *sink = &stream->recording->sinks[LEDGER_MAPPED];

	event_sink_catch_up(sink, stream->recording->tick);
	return sink;
}

static void release(struct process_stream *stream, struct ring_state *ring, piece_list *pieces)
{
	vec_for(piece, pieces) {
		struct event_sink *sink = sink_of(stream);
		struct mapping mapping = *piece->mapping;
		uint64_t bytes = piece->end - piece->start;
		bool ends_mapping = piece_drop(piece);

		if (mapping.class_id == NO_CLASS)
			continue;

		const struct allocation_class *alloc_class = &sink->counter.classes.items[mapping.class_id];

		if (bytes == alloc_class->size)
			event_sink_free(sink, mapping.class_id, mapping.tick,
			                ring->first->last_mapping == piece->start &&
			                        alloc_class->thread == ring->thread);
		else
			event_sink_release(sink, mapping.class_id, mapping.tick, bytes, ends_mapping);
		recording_flush_if_full(stream->recording, sink);
	}
	vec_free(pieces);
}

/* Whatever is still there was unmapped or replaced without the shim's knowing. */
static void place(struct process_stream *stream, struct ring_state *ring, struct piece piece)
{
	piece_list covered = { 0 };

	mapped_ranges_take(&stream->ranges, piece.start, piece.end, &covered);
	release(stream, ring, &covered);
	if (piece.mapping)
		mapped_ranges_insert(&stream->ranges, piece);
}

static bool map(struct process_stream *stream, struct ring_state *ring, const struct range_record *record)
{
	struct piece piece = { record->start, record->start + record->size, NULL };
	uint64_t key = event_sink_key(ring_state_owner(ring, stream->recording), record->stack_hash, record->size);
	enum stack_id stack;

	if (record->size == 0 || !process_stream_find_stack(stream, record->stack_hash, &stack))
		return process_stream_reject(stream, "a mapping is impossible");
	place(stream, ring, piece);
	piece.mapping = xcalloc(1, sizeof(*piece.mapping));
	*piece.mapping = (struct mapping){ .class_id = NO_CLASS, .pieces = 1 };
	mapped_ranges_insert(&stream->ranges, piece);
	if (record->is_allocators || module_allocator_made_mapping(stream, stack, record->size))
		return true;

	struct event_sink *sink = sink_of(stream);
	uint32_t class_id = event_sink_class_of(sink, key);

	if (class_id != NO_CLASS)
		event_sink_allocate(sink, class_id);
	else
		class_id = event_sink_allocate_new(sink, key, ring->thread, stack, record->size);
	piece.mapping->class_id = class_id;
	piece.mapping->tick = sink->counter.tick;
	ring->first->last_mapping = piece.start;
	recording_flush_if_full(stream->recording, sink);
	return sink->counter.live_bytes < LIMIT_LIVE_BYTES || process_stream_reject(stream, "its sizes are impossible");
}

/* Ends the thread's innermost unmap. Returns whether it had taken anything. */
static bool end_unmap(struct process_stream *stream, struct ring_state *ring, bool commits)
{
	if (ring->pending_unmaps.count == 0)
		return false;

	AUTO_FREE piece_list pieces = ring->pending_unmaps.items[--ring->pending_unmaps.count];
	bool had_pieces = pieces.count > 0;

	if (commits)
		release(stream, ring, &pieces);
	vec_for(piece, &pieces)
		place(stream, ring, *piece);
	return had_pieces;
}

static void begin_unmap(struct process_stream *stream, struct ring_state *ring, const struct range_record *record)
{
	uint64_t end;

	if (ring->pending_unmaps.count == MAX_PENDING_UNMAPS)
		end_unmap(stream, ring, true);
	vec_push(&ring->pending_unmaps, (piece_list){ 0 });
	/* The arguments are the program's, and the call may be about to fail for them. */
	if (!__builtin_add_overflow(record->start, record->size, &end))
		mapped_ranges_take(&stream->ranges, record->start, end, vec_last(&ring->pending_unmaps));
}

bool range_event_apply(struct process_stream *stream, struct ring_state *ring, const struct range_record *record)
{
	bool is_possible = record->size <= LIMIT_BLOCK_BYTES && record->start <= UINT64_MAX - record->size;

	switch (record->action) {
	case RANGE_UNMAP_BEGIN:
		begin_unmap(stream, ring, record);
		return true;
	case RANGE_DETACH_BEGIN:
		begin_unmap(stream, ring,
		            &(struct range_record){ .start = record->start,
		                                    .size = mapped_ranges_bytes_from(&stream->ranges, record->start) });
		return true;
	case RANGE_UNMAP_COMMIT:
	case RANGE_UNMAP_CANCEL:
		end_unmap(stream, ring, record->action == RANGE_UNMAP_COMMIT);
		return true;
	case RANGE_MAP:
		if (is_possible)
			return map(stream, ring, record);
		break;
	case RANGE_MOVE:
	case RANGE_COPY:
		if (!is_possible)
			break;
		if (end_unmap(stream, ring, record->action == RANGE_MOVE))
			return map(stream, ring, record);
		place(stream, ring, (struct piece){ record->start, record->start + record->size, NULL });
		return true;
	default:
		break;
	}
	return process_stream_reject(stream, "a mapping is impossible");
}
