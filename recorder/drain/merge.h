/*
 * Drains rings in rounds. A round reads the stamp, then every ring's head, and merges the records that are older than
 * that stamp. So it never waits for a thread that is stalled in mid-record: nothing can depend on such a record yet.
 */
#pragma once
#include "recorder/drain/process_stream.h"

/* One round over several processes, whose events are interleaved tick by tick. Time stops at `now_ms`. */
void merge_round(struct process_stream *const *streams, size_t count, uint64_t now_ms);

/* Frees the space of the drained records, which wakes the threads that wait for room or for a flush. */
void merge_release(struct process_stream *stream);
