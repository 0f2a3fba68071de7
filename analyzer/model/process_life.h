/* Two ways to lay one process's readings out in time: over its whole life, and over the time in which it worked. */
#pragma once
#include "analyzer/model/trend.h"
#include "common/trace/observation.h"

struct process_life {
	const struct history *history;
	uint64_t end_ms;
	double sample_bytes;
	const struct observation *cpu; /* its readings of CPU time, if the trace has any */
	size_t cpu_count;
};

/* Whether it is known to have used little CPU time. */
bool life_is_mostly_waiting(const struct process_life *life);

/* `live` has a reading for each point of the history. */
struct series whole_life(const struct process_life *life, const int64_t *live);

/* Empty if the readings stopped rising while the process worked on. */
struct series working_life(const struct process_life *life, const int64_t *live);
