/* Replays a tally: events of one process and one tick, whose order the trace has given up. */
#pragma once
#include "analyzer/read/replay.h"

/* Both return false for events that cannot happen. `highest_bytes` is of the whole ledger, during the tally. */
bool replay_tally_row(struct replay *replay, uint32_t class_id, uint64_t kind, uint64_t count);
bool replay_tally_end(struct replay *replay, int64_t highest_bytes);
