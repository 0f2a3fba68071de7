#include "analyzer/read/trace_events.h"

#include "analyzer/read/replay_tally.h"
#include "common/protocol/limits.h"
#include "common/trace/format.h"

struct event_reader {
	struct replay *replay;
	const struct translation *ids;
	struct cursor *sections;
	uint32_t last_allocated; /* a class plus 1 */
	uint32_t last_stack, last_thread, last_reused;
	bool temporary;
};

static uint32_t read_age(struct event_reader *reader)
{
	return cursor_below(&reader->sections[EVENTS_AGES], AGE_UNKNOWN);
}

static bool read_carry(struct event_reader *reader, enum thread_id thread, enum stack_id stack, uint64_t size)
{
	struct cursor *arguments = &reader->sections[EVENTS_ARGUMENTS];
	struct block_sum live = { .blocks = cursor_below(arguments, UINT32_MAX) };

	if (__builtin_mul_overflow(live.blocks, size, &live.bytes) || live.bytes == UINT64_MAX)
		return false;
	live.bytes -= cursor_below(arguments, live.bytes + 1);
	uint64_t marks = cursor_varint(arguments);

	return !arguments->failed && replay_carry(reader->replay, thread, stack, size, live, marks);
}

enum first_blocks { ONE_BLOCK, NO_BLOCK, CARRIED_BLOCKS };

static bool read_class(struct event_reader *reader, enum first_blocks first_blocks)
{
	struct cursor *owners = &reader->sections[EVENTS_CLASS_OWNERS],
		      *stacks = &reader->sections[EVENTS_CLASS_STACKS];
	struct cursor *sizes = &reader->sections[EVENTS_CLASS_SIZES];
	const struct catalog *catalog = reader->ids->from;
	int64_t owner = cursor_signed(owners);
	uint32_t class_id = reader->replay->counter.classes.count;
	uint64_t size = cursor_varint(sizes);

	if (owner & 1)
		class_id = reader->last_reused += (uint32_t)cursor_signed(owners);
	reader->last_thread += (uint32_t)(owner >> 1);
	reader->last_stack += (uint32_t)cursor_signed(stacks);
	if (first_blocks == ONE_BLOCK)
		reader->last_allocated = class_id + 1;
	if (owners->failed || stacks->failed || sizes->failed || reader->last_thread >= catalog->threads.count ||
	    reader->last_stack >= catalog->stacks.count)
		return false;

	enum thread_id thread = translate_thread(reader->ids, reader->last_thread);
	enum stack_id stack = translate_stack(reader->ids, reader->last_stack);

	if (first_blocks == CARRIED_BLOCKS)
		return read_carry(reader, thread, stack, size);
	return replay_define_class(reader->replay, class_id, thread, stack, size) &&
	       (first_blocks == NO_BLOCK || replay_allocate(reader->replay, class_id));
}

static bool read_tally_rows(struct event_reader *reader)
{
	struct cursor *classes = &reader->sections[EVENTS_ROW_CLASSES], *kinds = &reader->sections[EVENTS_ROW_KINDS];
	struct cursor *counts = &reader->sections[EVENTS_ROW_COUNTS];
	uint64_t class_id = 0, kind = 0, end_kind = tally_kind_of_free(AGE_UNKNOWN, false);

	for (uint64_t left = cursor_varint(&reader->sections[EVENTS_ARGUMENTS]); left > 0; left--) {
		uint64_t step = cursor_below(classes, LIMIT_TABLE_ENTRIES - class_id);
		uint64_t count = cursor_below(counts, LIMIT_TALLY_COUNT);

		class_id += step;
		kind = step ? 0 : kind;
		kind += cursor_below(kinds, end_kind - kind);
		if (classes->failed || kinds->failed || count == 0 ||
		    !replay_tally_row(reader->replay, class_id, kind, count))
			return false;
	}
	return true;
}

static bool read_extended_operation(struct event_reader *reader)
{
	struct cursor *arguments = &reader->sections[EVENTS_ARGUMENTS];
	uint64_t operation = cursor_varint(arguments);
	bool is_valid = false;

	if (operation == EXTENDED_CARRY || operation == EXTENDED_DEFINE)
		is_valid = read_class(reader, operation == EXTENDED_CARRY ? CARRIED_BLOCKS : NO_BLOCK);
	else if (operation == EXTENDED_TALLY_ROWS)
		is_valid = read_tally_rows(reader);
	else if (operation == EXTENDED_TALLY_END)
		is_valid = replay_tally_end(reader->replay, cursor_below(arguments, INT64_MAX));
	return is_valid && !arguments->failed;
}

static bool read_end_of_process(struct event_reader *reader)
{
	struct cursor *arguments = &reader->sections[EVENTS_ARGUMENTS];
	enum process_id process = cursor_below(arguments, reader->ids->from->processes.count);

	if (!arguments->failed)
		replay_end_process(reader->replay, translate_process(reader->ids, process));
	return !arguments->failed;
}

static bool read_release(struct event_reader *reader)
{
	struct cursor *arguments = &reader->sections[EVENTS_ARGUMENTS];
	uint32_t class_id = cursor_below(arguments, LIMIT_TABLE_ENTRIES), age = read_age(reader);
	uint64_t bytes_and_end = cursor_varint(arguments);

	return !arguments->failed &&
	       replay_release(reader->replay, class_id, age, bytes_and_end / 2, bytes_and_end % 2);
}

static bool read_rare_operation(struct event_reader *reader, uint64_t operation)
{
	struct cursor *arguments = &reader->sections[EVENTS_ARGUMENTS];
	struct cost_counter *counter = &reader->replay->counter;

	switch (operation) {
	case OP_NEW_CLASS:
		return read_class(reader, ONE_BLOCK);
	case OP_EXTENDED:
		return read_extended_operation(reader);
	case OP_TEMPORARY:
		reader->temporary = true;
		return true;
	case OP_TICKS:
		replay_advance(reader->replay, counter->tick + cursor_below(arguments, UINT32_MAX - counter->tick));
		return !arguments->failed;
	case OP_END_PROCESS:
		return read_end_of_process(reader);
	case OP_MARK:
		replay_pass_mark(reader->replay);
		return true;
	case OP_RELEASE:
		return read_release(reader);
	default:
		return false;
	}
}

ALWAYS_INLINE bool read_operation(struct event_reader *reader, uint64_t operation)
{
	if (operation == OP_FREE_LAST)
		return replay_free(reader->replay, reader->last_allocated - 1, 0, true);
	if (operation < OP_FIRST_CLASS)
		return read_rare_operation(reader, operation);

	uint32_t class_id = (operation - OP_FIRST_CLASS) / 2;

	if (operation % 2 == 0) {
		reader->last_allocated = class_id + 1;
		return replay_allocate(reader->replay, class_id);
	}

	uint32_t age = read_age(reader);
	bool temporary = reader->temporary;

	reader->temporary = false;
	return !reader->sections[EVENTS_AGES].failed && replay_free(reader->replay, class_id, age, temporary);
}

bool trace_events_replay(struct replay *replay, const struct translation *ids, struct cursor *sections)
{
	struct event_reader reader = { .replay = replay, .ids = ids, .sections = sections };
	struct cursor operations = sections[EVENTS_OPERATIONS];

	while (cursor_left(&operations) > 0) {
		uint64_t operation = cursor_below(&operations, OP_FIRST_CLASS + 2 * LIMIT_TABLE_ENTRIES);

		if (operations.failed || !read_operation(&reader, operation))
			return false;
	}
	return true;
}
