#include "common/trace/event_writer.h"

static void write_class(struct event_writer *writer, uint32_t class_id, bool reused, enum thread_id thread,
                        enum stack_id stack, uint64_t size)
{
	buffer *sections = writer->packet.sections;

	buffer_signed(&sections[EVENTS_CLASS_OWNERS], ((int64_t)thread - writer->last_thread) * 2 + reused);
	if (reused) {
		buffer_signed(&sections[EVENTS_CLASS_OWNERS], (int64_t)class_id - writer->last_reused);
		writer->last_reused = class_id;
	}
	buffer_signed(&sections[EVENTS_CLASS_STACKS], (int64_t)stack - writer->last_stack);
	buffer_varint(&sections[EVENTS_CLASS_SIZES], size);
	writer->last_thread = thread;
	writer->last_stack = stack;
}

void event_write_new_class(struct event_writer *writer, uint32_t class_id, bool reused, enum thread_id thread,
                           enum stack_id stack, uint64_t size)
{
	event_write_operation(writer, OP_NEW_CLASS);
	write_class(writer, class_id, reused, thread, stack, size);
	writer->last_allocated = class_id + 1;
}

void event_write_definition(struct event_writer *writer, uint32_t class_id, bool reused, enum thread_id thread,
                            enum stack_id stack, uint64_t size)
{
	event_write_with_argument(writer, OP_EXTENDED, EXTENDED_DEFINE);
	write_class(writer, class_id, reused, thread, stack, size);
}

void event_write_tally_rows(struct event_writer *writer, const struct encoded_rows *rows)
{
	buffer *sections = writer->packet.sections;

	if (rows->count == 0)
		return;
	event_write_with_argument(writer, OP_EXTENDED, EXTENDED_TALLY_ROWS);
	buffer_varint(&sections[EVENTS_ARGUMENTS], rows->count);
	buffer_bytes(&sections[EVENTS_ROW_CLASSES], rows->classes.items, rows->classes.count);
	buffer_bytes(&sections[EVENTS_ROW_KINDS], rows->kinds.items, rows->kinds.count);
	buffer_bytes(&sections[EVENTS_ROW_COUNTS], rows->counts.items, rows->counts.count);
}

void event_write_tally_end(struct event_writer *writer, uint64_t highest_bytes)
{
	event_write_with_argument(writer, OP_EXTENDED, EXTENDED_TALLY_END);
	buffer_varint(&writer->packet.sections[EVENTS_ARGUMENTS], highest_bytes);
}

void event_write_carry(struct event_writer *writer, enum thread_id thread, enum stack_id stack, uint64_t size,
                       struct block_sum live, uint64_t marks)
{
	event_write_with_argument(writer, OP_EXTENDED, EXTENDED_CARRY);
	write_class(writer, 0, false, thread, stack, size);
	buffer_numbers(&writer->packet.sections[EVENTS_ARGUMENTS], live.blocks, live.blocks * size - live.bytes, marks);
}

void event_write_with_argument(struct event_writer *writer, enum event_operation operation, uint64_t argument)
{
	event_write_operation(writer, operation);
	buffer_varint(&writer->packet.sections[EVENTS_ARGUMENTS], argument);
}

void event_write_release(struct event_writer *writer, uint32_t class_id, uint32_t age_ticks, uint64_t bytes,
                         bool ends_block)
{
	event_write_with_argument(writer, OP_RELEASE, class_id);
	buffer_varint(&writer->packet.sections[EVENTS_ARGUMENTS], bytes * 2 + ends_block);
	buffer_varint(&writer->packet.sections[EVENTS_AGES], age_ticks);
}

void event_writer_submit(struct event_writer *writer)
{
	packet_builder_submit(&writer->packet);
	*writer = (struct event_writer){ .packet = writer->packet };
}
