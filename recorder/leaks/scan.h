/* One leak check of a process that stands still, and whose rings are drained. */
#pragma once
#include "recorder/drain/process_stream.h"
#include "recorder/leaks/process_memory.h"
#include "recorder/leaks/still_thread.h"

/* Adds the rows of lost blocks and of holders to the catalog. On failure it adds none, and `err` is a clause. */
bool leak_scan(struct process_stream *stream, const still_threads *threads, struct process_memory *memory,
               struct xt_error *err);
