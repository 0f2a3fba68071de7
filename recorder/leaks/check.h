/* When a process is checked for lost blocks, and how it is made to stand still for that. */
#pragma once
#include "recorder/attach/pause.h"
#include "recorder/drain/process_stream.h"

enum leak_check_mode { LEAK_CHECK_IF_CHEAP, LEAK_CHECK_ALWAYS, LEAK_CHECK_NEVER };

/* For all processes of a recording. */
struct leak_check_policy {
	enum leak_check_mode mode;
	uint64_t interval_ms; /* 0: only at the end */
	uint64_t spent_ms;
};

/* For one process. Zeroed, it has had no check. */
struct leak_check_state {
	uint64_t last_ms, started_ms; /* in the whole run; the second only if it is carried into a new file */
	bool has_had_last, is_carried;
	restarted_waits waits;
};

/* Call these with the rings drained: the first in each round, and the second before an exit or a detach. */
void leak_check_if_due(struct leak_check_policy *policy, struct leak_check_state *state, struct process_stream *stream);
void leak_check_at_end(struct leak_check_policy *policy, struct leak_check_state *state, struct process_stream *stream,
                       uint64_t rss_bytes);

/* It has exited without waiting for a check. */
void leak_check_note_raw_exit(struct leak_check_state *state, struct process_stream *stream);

void leak_check_end_file(struct leak_check_state *state, const struct process_stream *stream);
