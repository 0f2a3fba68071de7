/* One ledger as the recorder keeps it: each event is counted and encoded for the trace. */
#pragma once
#include "common/trace/cost_counter.h"
#include "common/trace/event_writer.h"

struct event_sink {
	struct cost_counter counter;
	struct event_writer events;
	struct idmap class_of_key; /* to the class plus 1 */
	VEC(uint32_t) spare_classes;
	uint32_t earlier_marks;       /* in the files before this one */
	VEC(uint32_t) marks_of_class; /* how many had passed in the run when it was defined; 0 beyond the end */
	size_t sweep_at;              /* with this many classes, those without a live block become spare */
};

void event_sink_init(struct event_sink *sink, enum ledger_id id, const struct catalog *catalog,
                     struct trace_writer *writer);

/* Fills the ledger and frees the sink. Returns false if the ledger lacks its list of leaks, which grew too long. */
bool event_sink_finish(struct event_sink *sink, struct ledger *ledger);

/* Time reaches the trace only when an event follows, so an idle ledger costs nothing. */
void event_sink_catch_up(struct event_sink *sink, uint64_t tick);

/* `owner` stands for the thread and the marks passed so far. */
static inline uint64_t event_sink_key(uint64_t owner, uint64_t stack_hash, uint64_t size)
{
	return hash_word(stack_hash ^ owner, size);
}

#define NO_CLASS UINT32_MAX

/* NO_CLASS if the key is new. */
ALWAYS_INLINE uint32_t event_sink_class_of(const struct event_sink *sink, uint64_t key)
{
	return idmap_get(&sink->class_of_key, key) - 1;
}

ALWAYS_INLINE void event_sink_allocate(struct event_sink *sink, uint32_t class_id)
{
	cost_counter_allocate(&sink->counter, &sink->counter.classes.items[class_id]);
	event_write_allocation(&sink->events, class_id);
}

/* A temporary block, unless sampled. */
ALWAYS_INLINE void event_sink_allocate_and_free(struct event_sink *sink, uint32_t class_id)
{
	cost_counter_allocate_and_free(&sink->counter, &sink->counter.classes.items[class_id]);
	event_write_allocation(&sink->events, class_id);
	event_write_operation(&sink->events, OP_FREE_LAST);
}

/* Allocates the first block for a new key, and returns its class. */
uint32_t event_sink_allocate_new(struct event_sink *sink, uint64_t key, enum thread_id thread, enum stack_id stack,
                                 uint64_t size);

/* A tally looks classes up before it counts their blocks, so those without one can be made spare only beforehand. */
void event_sink_sweep_before_tally(struct event_sink *sink);

/* For a tally: returns a new class, with no block. */
uint32_t event_sink_define(struct event_sink *sink, uint64_t key, enum thread_id thread, enum stack_id stack,
                           uint64_t size);

/* Defines a class for blocks from the file before, and returns it. */
uint32_t event_sink_carry(struct event_sink *sink, enum thread_id thread, enum stack_id stack, uint64_t size,
                          struct block_sum live, uint32_t marks);

/* In the whole run. */
static inline uint32_t event_sink_marks_of(const struct event_sink *sink, uint32_t class_id)
{
	return class_id < sink->marks_of_class.count ? sink->marks_of_class.items[class_id] : 0;
}

ALWAYS_INLINE void event_sink_free(struct event_sink *sink, uint32_t class_id, uint32_t born_tick, bool temporary)
{
	uint32_t age_ticks = sink->counter.tick - born_tick;

	cost_counter_free(&sink->counter, &sink->counter.classes.items[class_id], age_ticks, temporary);
	event_write_free(&sink->events, class_id, age_ticks, temporary);
}

void event_sink_release(struct event_sink *sink, uint32_t class_id, uint32_t born_tick, uint64_t bytes,
                        bool ends_block);
void event_sink_end_process(struct event_sink *sink, enum process_id process);
