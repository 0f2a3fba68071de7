/*
 * Drains a busy process without putting all its events in one order, which only one thread could do. What is left is a
 * *tally*: how many blocks of each class came and went before the moment when the process held most, and how many
 * after. Work on a ring, on a range of addresses or on a stretch of time is a task for any thread. See
 * docs/architecture.md.
 */
#pragma once
#include "common/base/worker_pool.h"
#include "recorder/tally/thread_count.h"

struct process_stream;

/* Zeroed, it never tallies. */
struct tallier {
	size_t min_events; /* fewer are taken in order */
	struct thread_count threads;

	struct worker_pool pool;
	VEC(struct process_tally) processes;
	VEC(struct ring_tally) rings; /* more than are in use: they keep their memory for the next tally */
	size_t used_rings;
	uint64_t last_used_ms;
};

/* `threads` is a fixed number, or 0 to follow the load. */
void tallier_init(struct tallier *tallier, unsigned threads);
void tallier_destroy(struct tallier *tallier);

/*
 * Takes the records of the busy processes, up to the end of the present tick or to one that must keep its place. Marks
 * each stream whose rings have moved as `was_tallied`. Time stops at `last_tick`. Returns whether a tally ended only
 * for its size, so that another may follow.
 */
bool tallier_take(struct tallier *tallier, struct process_stream *const *streams, size_t count, uint64_t last_tick);

/* Gives back the memory of the tallies if there has been none for a while. */
void tallier_release_if_idle(struct tallier *tallier, uint64_t run_ms);
