/* Explains what a sandbox did to the shim, from the marks that the shim leaves around its system calls. */
#pragma once
#include "recorder/drain/process_stream.h"

/* When a process has ended or is let go. `signal` is the one that killed it, or 0. */
void sandbox_notes_for_process(const struct process_stream *stream, int signal);

/* At the end of a recording, for the processes that never joined. With `all_have_ended`, none is still trying. */
void sandbox_notes_for_children(struct recording *recording, bool all_have_ended);
