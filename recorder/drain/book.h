/* One ledger as the recorder keeps it: each event is counted and encoded for the trace. */
#pragma once
#include "common/trace/event_writer.h"
#include "common/trace/tally.h"

struct book {
	struct tally tally;
	struct event_writer events;
	struct idmap kind_of_key; /* to the kind plus 1 */
	VEC(uint32_t) spare_kinds;
	size_t sweep_at; /* with this many kinds, those without a live block become spare */
};

void book_init(struct book *book, enum ledger_id id, const struct catalog *catalog, struct trace_writer *writer);

/* Fills the ledger and frees the book. Returns false if the ledger lacks its list of leaks, which grew too long. */
bool book_finish(struct book *book, struct ledger *ledger);

/* Time reaches the trace only when an event follows, so an idle ledger costs nothing. */
void book_catch_up(struct book *book, uint64_t tick);

/* `owner` stands for the thread and the marks passed so far. */
static inline uint64_t book_key(uint64_t owner, uint64_t stack_hash, uint64_t size)
{
	return hash_word(stack_hash ^ owner, size);
}

/* These two allocate a block and return its kind. The first returns NO_KIND, and does nothing, if the key is new. */
#define NO_KIND UINT32_MAX

ALWAYS_INLINE uint32_t book_allocate(struct book *book, uint64_t key)
{
	uint32_t kind = idmap_get(&book->kind_of_key, key) - 1;

	if (likely(kind != NO_KIND)) {
		tally_allocate(&book->tally, &book->tally.kinds.items[kind]);
		event_write_allocation(&book->events, kind);
	}
	return kind;
}

uint32_t book_allocate_new(struct book *book, uint64_t key, uint32_t thread, uint32_t stack, uint64_t size);

ALWAYS_INLINE void book_free(struct book *book, uint32_t kind, uint32_t born_tick, bool temporary)
{
	uint32_t age_ticks = book->tally.tick - born_tick;

	tally_free(&book->tally, &book->tally.kinds.items[kind], age_ticks, temporary);
	event_write_free(&book->events, kind, age_ticks, temporary);
}

void book_release(struct book *book, uint32_t kind, uint32_t born_tick, uint64_t bytes, bool ends_block);
void book_end_process(struct book *book, uint32_t process);
