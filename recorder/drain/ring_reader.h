/* The recorder's end of a ring. The other side may write anything there at any time, so each word is read once. */
#pragma once
#include "common/protocol/records.h"
#include "common/protocol/ring.h"

struct ring_reader {
	struct ring *ring;
	size_t mapped_bytes;
	uint32_t position, released;
	uint32_t head, end; /* records lie in [position, end), and if head is below them, from 0 to head as well */
};

struct record {
	enum record_tag tag;
	uint64_t operand;
	uint64_t stamp;                /* 0 if it has none */
	const volatile uint64_t *body; /* the words after the stamp */
	uint32_t end;
};

enum { RING_PREFETCH_WORDS = 128 };

enum peek_result { PEEK_RECORD, PEEK_EMPTY, PEEK_CORRUPT };

/* Learns how far the producer has come. False if the ring makes no sense, or cannot be mapped. */
bool ring_reader_refresh(struct ring_reader *reader, size_t stride);

/* Lets the producer have the space of all that has been consumed. */
void ring_reader_release(struct ring_reader *reader);

/* Frees the ring's memory on both sides, and wakes a producer that waits. */
void ring_reader_close(struct ring_reader *reader);

ALWAYS_INLINE enum peek_result ring_reader_peek(struct ring_reader *reader, struct record *record)
{
	const volatile uint64_t *words = reader->ring->words;
	uint32_t at = reader->position;

	if (at == reader->end)
		return at == reader->head ? PEEK_EMPTY : PEEK_CORRUPT;

	uint64_t first = words[at];

	/* These lines are in the cache of the program's core. */
	__builtin_prefetch((const uint64_t *)words + at + RING_PREFETCH_WORDS);

	if (unlikely(first == RECORD_WRAP)) {
		if (reader->head >= at)
			return PEEK_CORRUPT;
		at = reader->position = 0;
		reader->end = reader->head;
		if (reader->end == 0)
			return PEEK_EMPTY;
		first = words[0];
	}

	bool stamped = first & RECORD_STAMPED;
	uint64_t body_words;

	record->tag = first & (RECORD_STAMPED - 1);
	record->operand = first >> RECORD_OPERAND_SHIFT;
	if (likely(record->tag < RECORD_FIRST_SIZED))
		body_words = record->tag == RECORD_ALLOCATE ? 2 : 0;
	else
		body_words = (record->operand + sizeof(first) - 1) / sizeof(first);
	if (unlikely(1 + stamped + body_words > reader->end - at))
		return PEEK_CORRUPT;
	record->stamp = stamped ? words[at + 1] : 0;
	record->body = words + at + 1 + stamped;
	record->end = at + 1 + stamped + body_words;
	return PEEK_RECORD;
}

static inline size_t ring_reader_waiting_words(const struct ring_reader *reader)
{
	return reader->end - reader->position + (reader->head < reader->position ? reader->head : 0);
}

/* Consumes all up to the end of a record that a copy of this reader has found. */
static inline void ring_reader_skip_to(struct ring_reader *reader, uint32_t position)
{
	reader->position = position;
	reader->end = position <= reader->head ? reader->head : reader->end;
}

static inline void ring_reader_consume(struct ring_reader *reader, const struct record *record)
{
	reader->position = record->end;
}
