/* What xtrack tells its user at the start of a recording, while it waits, and at the end. */
#pragma once
#include "recorder/roster.h"

void banner_start(const char *path);

/* If stderr is a pipe, lets go of it soon after this process ends: its reader must not have to wait for a daemon. */
void banner_leave_pipe_with(pid_t pid);

void banner_waiting(const struct roster *roster);
void banner_end(const char *path, const struct recording_result *result, bool sampled);
