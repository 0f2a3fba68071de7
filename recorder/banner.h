/* What xtrack tells its user at the start of a recording, while it waits, and at the end. */
#pragma once
#include "recorder/roster.h"

void banner_start(const char *path);
void banner_waiting(const struct roster *roster);
void banner_end(const char *path, const struct recording_result *result, bool sampled);
