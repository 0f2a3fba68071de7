/* Keeps the mapped ledger from a process's maps and unmaps. */
#pragma once
#include "recorder/drain/process_stream.h"

/* False, with the cause in the stream, for an impossible event. */
bool range_event_apply(struct process_stream *stream, struct ring_state *ring, const struct range_record *record);
