/* Encodes one ledger's events. The catalog entries that they name must be in the trace before the packet is. */
#pragma once
#include "common/trace/leak_check.h"
#include "common/trace/tally_rows.h"
#include "common/trace/writer.h"

/* Zeroed but for `packet`, it is ready. What the encoding leans on starts afresh in each packet. */
struct event_writer {
	struct packet_builder packet;
	uint32_t last_allocated; /* a class plus 1 */
	uint32_t last_stack, last_thread, last_reused;
};

static inline void event_write_operation(struct event_writer *writer, uint64_t operation)
{
	buffer_varint(&writer->packet.sections[EVENTS_OPERATIONS], operation);
}

static inline void event_write_allocation(struct event_writer *writer, uint32_t class_id)
{
	event_write_operation(writer, OP_FIRST_CLASS + 2 * (uint64_t)class_id);
	writer->last_allocated = class_id + 1;
}

ALWAYS_INLINE void event_write_free(struct event_writer *writer, uint32_t class_id, uint32_t age_ticks, bool temporary)
{
	if (temporary) {
		bool is_last = class_id + 1 == writer->last_allocated && age_ticks == 0;

		event_write_operation(writer, is_last ? OP_FREE_LAST : OP_TEMPORARY);
		if (is_last)
			return;
	}
	event_write_operation(writer, OP_FIRST_CLASS + 2 * (uint64_t)class_id + 1);
	buffer_varint(&writer->packet.sections[EVENTS_AGES], age_ticks);
}

/* Defines a class, in a new slot or a `reused` one, and allocates its first block. */
void event_write_new_class(struct event_writer *writer, uint32_t class_id, bool reused, enum thread_id thread,
                           enum stack_id stack, uint64_t size);

/* The same without a block. */
void event_write_definition(struct event_writer *writer, uint32_t class_id, bool reused, enum thread_id thread,
                            enum stack_id stack, uint64_t size);

/* A tally is any number of lists of rows, then its end, which says how high the ledger's live bytes may have been. */
void event_write_tally_rows(struct event_writer *writer, const struct encoded_rows *rows);
void event_write_tally_end(struct event_writer *writer, uint64_t highest_bytes);

/* Defines the next class as EXTENDED_CARRY does. `marks` had passed in the whole run when its blocks were allocated. */
void event_write_carry(struct event_writer *writer, enum thread_id thread, enum stack_id stack, uint64_t size,
                       struct block_sum live, uint64_t marks);

/* OP_TICKS, OP_END_PROCESS or OP_EXTENDED */
void event_write_with_argument(struct event_writer *writer, enum event_operation operation, uint64_t argument);

void event_write_release(struct event_writer *writer, uint32_t class_id, uint32_t age_ticks, uint64_t bytes,
                         bool ends_block);

/* At least a quarter of what is waiting. */
static inline size_t event_writer_size(const struct event_writer *writer)
{
	const buffer *sections = writer->packet.sections;

	return sections[EVENTS_OPERATIONS].count + sections[EVENTS_CLASS_OWNERS].count +
	       sections[EVENTS_CLASS_SIZES].count + sections[EVENTS_ARGUMENTS].count +
	       sections[EVENTS_ROW_CLASSES].count + sections[EVENTS_ROW_KINDS].count +
	       sections[EVENTS_ROW_COUNTS].count;
}

void event_writer_submit(struct event_writer *writer);
