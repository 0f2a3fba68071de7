#include "recorder/drain/range_events.h"

#include "common/protocol/limits.h"

enum { MAX_PARKED_UNMAPS = 64 };

static struct book *book_of(struct source *source)
{
	struct book *book = &source->recording->books[LEDGER_MAPPED];

	book_catch_up(book, source->recording->tick);
	return book;
}

static void release(struct source *source, struct lane *lane, piece_list *pieces)
{
	vec_for(piece, pieces) {
		struct book *book = book_of(source);
		struct mapping mapping = *piece->mapping;
		const struct kind *kind = &book->tally.kinds.items[mapping.kind];
		uint64_t bytes = piece->end - piece->start;
		bool ends_mapping = piece_drop(piece);

		if (bytes == kind->size)
			book_free(book, mapping.kind, mapping.tick,
			          lane->first->last_mapping == piece->start && kind->thread == lane->thread);
		else
			book_release(book, mapping.kind, mapping.tick, bytes, ends_mapping);
		recording_flush_if_full(source->recording, book);
	}
	vec_free(pieces);
}

/* Whatever is still there was unmapped or replaced without the shim's knowing. */
static void place(struct source *source, struct lane *lane, struct piece piece)
{
	piece_list covered = { 0 };

	mapped_ranges_take(&source->ranges, piece.start, piece.end, &covered);
	release(source, lane, &covered);
	if (piece.mapping)
		mapped_ranges_insert(&source->ranges, piece);
}

static bool map(struct source *source, struct lane *lane, const struct range_record *record)
{
	struct piece piece = { record->start, record->start + record->size, NULL };
	uint64_t key = book_key(lane_owner(lane, source->recording), record->stack_hash, record->size);
	uint32_t stack;

	if (record->size == 0 || !source_stack_of(source, record->stack_hash, &stack))
		return source_reject(source, "a mapping is impossible");
	place(source, lane, piece);

	struct book *book = book_of(source);
	uint32_t kind = book_allocate(book, key);

	piece.mapping = xcalloc(1, sizeof(*piece.mapping));
	piece.mapping->kind = kind != NO_KIND ? kind : book_allocate_new(book, key, lane->thread, stack, record->size);
	piece.mapping->tick = book->tally.tick;
	piece.mapping->pieces = 1;
	mapped_ranges_insert(&source->ranges, piece);
	lane->first->last_mapping = piece.start;
	recording_flush_if_full(source->recording, book);
	return book->tally.live_bytes < LIMIT_LIVE_BYTES || source_reject(source, "its sizes are impossible");
}

/* Ends the thread's innermost unmap. Returns whether it had taken anything. */
static bool settle(struct source *source, struct lane *lane, bool commits)
{
	if (lane->parked_ranges.count == 0)
		return false;

	piece_list pieces = lane->parked_ranges.items[--lane->parked_ranges.count];
	bool had_pieces = pieces.count > 0;

	if (commits)
		release(source, lane, &pieces);
	vec_for(piece, &pieces)
		place(source, lane, *piece);
	vec_free(&pieces);
	return had_pieces;
}

static void park(struct source *source, struct lane *lane, const struct range_record *record)
{
	uint64_t end;

	if (lane->parked_ranges.count == MAX_PARKED_UNMAPS)
		settle(source, lane, true);
	vec_push(&lane->parked_ranges, (piece_list){ 0 });
	/* The arguments are the program's, and the call may be about to fail for them. */
	if (!__builtin_add_overflow(record->start, record->size, &end))
		mapped_ranges_take(&source->ranges, record->start, end, vec_last(&lane->parked_ranges));
}

bool range_event_apply(struct source *source, struct lane *lane, const struct range_record *record)
{
	bool is_possible = record->size <= LIMIT_BLOCK_BYTES && record->start <= UINT64_MAX - record->size;

	switch (record->action) {
	case RANGE_PARK:
		park(source, lane, record);
		return true;
	case RANGE_COMMIT:
	case RANGE_RESTORE:
		settle(source, lane, record->action == RANGE_COMMIT);
		return true;
	case RANGE_MAP:
		if (is_possible)
			return map(source, lane, record);
		break;
	case RANGE_MOVE:
	case RANGE_COPY:
		if (!is_possible)
			break;
		if (settle(source, lane, record->action == RANGE_MOVE))
			return map(source, lane, record);
		place(source, lane, (struct piece){ record->start, record->start + record->size, NULL });
		return true;
	default:
		break;
	}
	return source_reject(source, "a mapping is impossible");
}
