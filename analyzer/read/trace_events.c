#include "analyzer/read/trace_events.h"

#include "common/protocol/limits.h"
#include "common/trace/format.h"

struct event_reader {
	struct replay *replay;
	struct cursor *sections;
	uint32_t last_allocated; /* a class plus 1 */
	uint32_t last_stack, last_thread, last_reused;
	bool temporary;
};

static uint32_t read_age(struct event_reader *reader)
{
	return cursor_below(&reader->sections[EVENTS_AGES], AGE_UNKNOWN);
}

static bool read_new_class(struct event_reader *reader)
{
	struct cursor *owners = &reader->sections[EVENTS_CLASS_OWNERS],
		      *stacks = &reader->sections[EVENTS_CLASS_STACKS];
	struct cursor *sizes = &reader->sections[EVENTS_CLASS_SIZES];
	const struct catalog *catalog = reader->replay->selection->catalog;
	int64_t owner = cursor_signed(owners);
	uint32_t class_id = reader->replay->counter.classes.count;
	uint64_t size = cursor_varint(sizes);

	if (owner & 1)
		class_id = reader->last_reused += (uint32_t)cursor_signed(owners);
	reader->last_thread += (uint32_t)(owner >> 1);
	reader->last_stack += (uint32_t)cursor_signed(stacks);
	reader->last_allocated = class_id + 1;
	return !owners->failed && !stacks->failed && !sizes->failed && reader->last_thread < catalog->threads.count &&
	       reader->last_stack < catalog->stacks.count &&
	       replay_define_class(reader->replay, class_id, reader->last_thread, reader->last_stack, size) &&
	       replay_allocate(reader->replay, class_id);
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
		return read_new_class(reader);
	case OP_TEMPORARY:
		reader->temporary = true;
		return true;
	case OP_TICKS:
		replay_advance(reader->replay, counter->tick + cursor_below(arguments, UINT32_MAX - counter->tick));
		return !arguments->failed;
	case OP_END_PROCESS:
		replay_end_process(reader->replay, cursor_below(arguments, counter->catalog->processes.count));
		return !arguments->failed;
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

bool trace_events_replay(struct replay *replay, struct cursor *sections)
{
	struct event_reader reader = { .replay = replay, .sections = sections };
	struct cursor operations = sections[EVENTS_OPERATIONS];

	while (cursor_left(&operations) > 0) {
		uint64_t operation = cursor_below(&operations, OP_FIRST_CLASS + 2 * LIMIT_TABLE_ENTRIES);

		if (operations.failed || !read_operation(&reader, operation))
			return false;
	}
	return true;
}
