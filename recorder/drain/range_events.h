/* Keeps the mapped ledger from a process's maps and unmaps. */
#pragma once
#include "recorder/drain/source.h"

/* False, with the cause in the source, for an event that cannot be. */
bool range_event_apply(struct source *source, struct lane *lane, const struct range_record *record);
