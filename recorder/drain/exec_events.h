/* The programs that an attached process starts. They are not traced, so each gets a warning unless its exec fails. */
#pragma once
#include "recorder/drain/process_stream.h"

void exec_events_begin(struct process_stream *stream, struct ring_state *ring, const char *program,
                       bool replaces_process);
void exec_events_cancel(struct ring_state *ring);

/* Whether the process itself has called exec, and has not said that it failed. */
bool exec_events_replace_process(const struct process_stream *stream);

/* No more records will come, so every exec that has not failed has succeeded. */
void exec_events_finish(struct process_stream *stream);
