/* A bar on stderr that appears once a read has taken a while, if stderr is a terminal. */
#pragma once
#include "common/protocol/base.h"

struct progress {
	uint64_t next_draw_ms;
	bool drawn;
};

/* Returns whether a bar can be shown. */
bool progress_begin(struct progress *progress);

/* Fits load_request.progress. */
void progress_update(void *progress, uint64_t done_bytes, uint64_t total_bytes);

/* Erases the bar. */
void progress_end(struct progress *progress);
