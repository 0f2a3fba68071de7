/* One snapshot: gives each resident page of a process to a part, and finds the blocks that pin free heap. */
#pragma once
#include "recorder/resident/pages.h"

/* Fills all but the moment and the time. Fails, leaving nothing to free, if the process is gone or unreadable. */
bool split_resident_memory(struct resident_snapshot *snapshot, const struct resident_subject *subject,
                           enum page_source source, struct names *names, struct untouched *untouched);
