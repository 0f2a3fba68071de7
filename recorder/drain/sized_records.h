/* Deals with the records that carry a payload. */
#pragma once
#include "recorder/drain/process_stream.h"

/* False, with the cause in the stream, if the record makes no sense. */
bool sized_record_apply(struct process_stream *stream, struct ring_state *ring, struct record record);
