/* One ledger as the recorder keeps it: each event is counted and encoded for the trace. */
#pragma once
#include "common/trace/event_writer.h"
#include "common/trace/tally.h"

struct event_sink {
	struct tally tally;
	struct event_writer events;
	struct idmap kind_of_key; /* to the kind plus 1 */
	VEC(uint32_t) spare_kinds;
	size_t sweep_at; /* with this many kinds, those without a live block become spare */
};

void event_sink_init(struct event_sink *sink, enum ledger_id id, const struct catalog *catalog,
                     struct trace_writer *writer);

/* Fills the ledger and frees the book. Returns false if the ledger lacks its list of leaks, which grew too long. */
bool event_sink_finish(struct event_sink *sink, struct ledger *ledger);

/* Time reaches the trace only when an event follows, so an idle ledger costs nothing. */
void event_sink_catch_up(struct event_sink *sink, uint64_t tick);

/* `owner` stands for the thread and the marks passed so far. */
static inline uint64_t event_sink_key(uint64_t owner, uint64_t stack_hash, uint64_t size)
{
	return hash_word(stack_hash ^ owner, size);
}

/* These two allocate a block and return its kind. The first returns NO_KIND, and does nothing, if the key is new. */
#define NO_KIND UINT32_MAX

ALWAYS_INLINE uint32_t event_sink_allocate(struct event_sink *sink, uint64_t key)
{
	uint32_t kind = idmap_get(&sink->kind_of_key, key) - 1;

	if (likely(kind != NO_KIND)) {
		tally_allocate(&sink->tally, &sink->tally.kinds.items[kind]);
		event_write_allocation(&sink->events, kind);
	}
	return kind;
}

uint32_t event_sink_allocate_new(struct event_sink *sink, uint64_t key, uint32_t thread, uint32_t stack, uint64_t size);

ALWAYS_INLINE void event_sink_free(struct event_sink *sink, uint32_t kind, uint32_t born_tick, bool temporary)
{
	uint32_t age_ticks = sink->tally.tick - born_tick;

	tally_free(&sink->tally, &sink->tally.kinds.items[kind], age_ticks, temporary);
	event_write_free(&sink->events, kind, age_ticks, temporary);
}

void event_sink_release(struct event_sink *sink, uint32_t kind, uint32_t born_tick, uint64_t bytes, bool ends_block);
void event_sink_end_process(struct event_sink *sink, uint32_t process);
