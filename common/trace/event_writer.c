#include "common/trace/event_writer.h"

void event_write_new_kind(struct event_writer *writer, uint32_t kind, bool reused, uint32_t thread, uint32_t stack,
                          uint64_t size)
{
	buffer *sections = writer->frame.sections;

	event_write_operation(writer, OP_NEW_KIND);
	buffer_signed(&sections[EVENTS_KIND_OWNERS], ((int64_t)thread - writer->last_thread) * 2 + reused);
	if (reused) {
		buffer_signed(&sections[EVENTS_KIND_OWNERS], (int64_t)kind - writer->last_reused);
		writer->last_reused = kind;
	}
	buffer_signed(&sections[EVENTS_KIND_STACKS], (int64_t)stack - writer->last_stack);
	buffer_varint(&sections[EVENTS_KIND_SIZES], size);
	writer->last_thread = thread;
	writer->last_stack = stack;
	writer->last_allocated = kind + 1;
}

void event_write_with_argument(struct event_writer *writer, enum event_operation operation, uint64_t argument)
{
	event_write_operation(writer, operation);
	buffer_varint(&writer->frame.sections[EVENTS_ARGUMENTS], argument);
}

void event_write_release(struct event_writer *writer, uint32_t kind, uint32_t age_ticks, uint64_t bytes,
                         bool ends_block)
{
	event_write_with_argument(writer, OP_RELEASE, kind);
	buffer_varint(&writer->frame.sections[EVENTS_ARGUMENTS], bytes * 2 + ends_block);
	buffer_varint(&writer->frame.sections[EVENTS_AGES], age_ticks);
}

void event_writer_submit(struct event_writer *writer)
{
	frame_builder_submit(&writer->frame);
	*writer = (struct event_writer){ .frame = writer->frame };
}
