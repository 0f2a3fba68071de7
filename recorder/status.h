/* What xtrack tells its user at the start of a recording, while it waits, and at the end. */
#pragma once
#include "recorder/process_table.h"

void status_print_start(const char *path);

/* If stderr is a pipe, lets go of it soon after this process ends: its reader must not have to wait for a daemon. */
void status_close_pipe_after(pid_t pid);

void status_print_waiting(const struct process_table *processes);
/* With `shows_summary`, a terminal also gets the report's first screen. */
void status_print_end(const char *path, const struct recording_result *result, bool sampled, bool shows_summary);
