/* Decodes the event packets of an xtrack trace. */
#pragma once
#include "analyzer/read/replay.h"
#include "analyzer/read/translation.h"
#include "common/base/bytes.h"

/* Feeds one packet to the replay. Stops and returns false at an event that is invalid. */
bool trace_events_replay(struct replay *replay, const struct translation *ids, struct cursor *sections);
