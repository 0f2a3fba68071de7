/* Encodes one ledger's events. The catalog entries that they name must be in the trace before the frame is. */
#pragma once
#include "common/trace/writer.h"

/* Zeroed but for `frame`, it is ready. What the encoding leans on starts afresh in each frame. */
struct event_writer {
	struct frame_builder frame;
	uint32_t last_allocated; /* a kind plus 1 */
	uint32_t last_stack, last_thread, last_reused;
};

static inline void event_write_operation(struct event_writer *writer, uint64_t operation)
{
	buffer_varint(&writer->frame.sections[EVENTS_OPERATIONS], operation);
}

static inline void event_write_allocation(struct event_writer *writer, uint32_t kind)
{
	event_write_operation(writer, OP_FIRST_KIND + 2 * (uint64_t)kind);
	writer->last_allocated = kind + 1;
}

static inline void event_write_free(struct event_writer *writer, uint32_t kind, uint32_t age_ticks, bool temporary)
{
	if (temporary) {
		bool is_last = kind + 1 == writer->last_allocated && age_ticks == 0;

		event_write_operation(writer, is_last ? OP_FREE_LAST : OP_TEMPORARY);
		if (is_last)
			return;
	}
	event_write_operation(writer, OP_FIRST_KIND + 2 * (uint64_t)kind + 1);
	buffer_varint(&writer->frame.sections[EVENTS_AGES], age_ticks);
}

/* Defines a kind, in a new slot or a `reused` one, and allocates its first block. */
void event_write_new_kind(struct event_writer *writer, uint32_t kind, bool reused, uint32_t thread, uint32_t stack,
                          uint64_t size);

/* OP_TICKS or OP_END_PROCESS */
void event_write_with_argument(struct event_writer *writer, enum event_operation operation, uint64_t argument);

void event_write_release(struct event_writer *writer, uint32_t kind, uint32_t age_ticks, uint64_t bytes,
                         bool ends_block);

/* At least a quarter of what is waiting. */
static inline size_t event_writer_size(const struct event_writer *writer)
{
	const buffer *sections = writer->frame.sections;

	return sections[EVENTS_OPERATIONS].count + sections[EVENTS_KIND_OWNERS].count +
	       sections[EVENTS_KIND_SIZES].count + sections[EVENTS_ARGUMENTS].count;
}

void event_writer_submit(struct event_writer *writer);
