/* A thread's end of its ring. */
#pragma once
#include "common/protocol/records.h"
#include "common/protocol/stamp.h"
#include "preload/shim.h"

struct ring_writer {
	uint64_t *next;
	uint64_t *limit; /* writing up to here needs no further check */
	struct ring *ring;
	uint64_t seen_epoch; /* the header's slow_path_epoch when it was last handled; 0 forces the slow path */
	bool stamped;

	ring_index index;
	uint32_t session; /* the recording that the ring belongs to */
	uint32_t mapped_bytes;
	bool had_to_wait;
	uint64_t lap_started_ns;
};

extern HIDDEN struct process_header *ring_writers_header;

/* Starts a recording's rings at this one-page mapping. The lock is held. */
void ring_writers_start(void *next_ring_page, struct process_header *header);

/* Lets go of what ring_writers_start() was given. The lock is held. */
void ring_writers_stop(void);

/* New rings are locked in memory if the mapping that they come from is. This unlocks that. The lock is held. */
void ring_writers_unlock_next(void);

/* Takes a new ring in the present recording, giving up any older one. */
bool ring_writer_open(struct ring_writer *writer);

/* For a record that must follow another thread's, whose ring may have appeared since this event began. */
void ring_writer_order_after_others(struct ring_writer *writer);

/* Unmaps the ring, if there is one. The lock is held. */
void ring_writer_close(struct ring_writer *writer);

/* Gives the ring's pages back, but leaves it mapped for a thread that is in mid-record. The lock is held. */
void ring_writer_discard(struct ring_writer *writer);

/* In a forked child, where the ring is not mapped. If a record is under way, it can still be written, to nowhere. */
void ring_writer_forget(struct ring_writer *writer, bool in_use);

/* Grows the ring now, since that may soon be forbidden. */
void ring_writer_grow_early(struct ring_writer *writer);

/* After a signal handler has jumped out of a record: carries on from what was published. */
void ring_writer_recover(struct ring_writer *writer);

/* Waits until the recorder has dealt with all that was published. False if it did not within the time. */
bool ring_writer_flush(struct ring_writer *writer, uint64_t timeout_ms);

/* False if the recording has ended. */
bool ring_writer_make_room(struct ring_writer *writer, size_t words);

/* For a record with so many words after its head and stamp. */
ALWAYS_INLINE bool ring_writer_has_room(const struct ring_writer *writer, size_t words)
{
	return writer->limit - writer->next >= (ptrdiff_t)words + 2;
}

/* Writes a record's head, for which there is room, and returns the place for its further words. */
ALWAYS_INLINE uint64_t *ring_writer_put_head(struct ring_writer *writer, enum record_tag tag, uint64_t operand)
{
	enum { PREFETCH_WORDS = 128 };
	uint64_t *record = writer->next;

	/* The recorder's core has these lines, from the last lap. */
	cpu_prefetch_for_writing(record + PREFETCH_WORDS);
	if (!writer->stamped) {
		record[0] = operand << RECORD_OPERAND_SHIFT | tag;
		return record + 1;
	}
	record[0] = operand << RECORD_OPERAND_SHIFT | tag | RECORD_STAMPED;
	record[1] = HAVE_STAMP_COUNTER && likely(shim.welcome.use_counter) ? stamp_counter_read()
	                                                                   : stamp_take_shared(ring_writers_header);
	return record + 2;
}

/* The same, having made room. NULL if the recording has ended. */
ALWAYS_INLINE uint64_t *ring_writer_begin(struct ring_writer *writer, enum record_tag tag, uint64_t operand,
                                          size_t words)
{
	return likely(ring_writer_has_room(writer, words)) || ring_writer_make_room(writer, words + 2)
	               ? ring_writer_put_head(writer, tag, operand)
	               : NULL;
}

ALWAYS_INLINE void ring_writer_publish(struct ring_writer *writer, uint64_t *end)
{
	writer->next = end;
	/* release: pairs with the acquire of head in ring_reader_refresh(). */
	atomic_store_explicit(&writer->ring->head, end - writer->ring->words, memory_order_release);
}

/* Publishes a record whose payload is `fixed` followed by `text`, which is cut if it must be. */
bool ring_writer_send(struct ring_writer *writer, enum record_tag tag, const void *fixed, size_t fixed_bytes,
                      const char *text);
