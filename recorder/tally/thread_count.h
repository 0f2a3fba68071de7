/* How many threads the recorder's load calls for. */
#pragma once
#include "common/protocol/base.h"

enum { MAX_RECORDER_THREADS = 64 };

struct thread_count {
	unsigned now, least, most;
	uint64_t window_start_ns, busy_ns;
};

/* `fixed` is 0 to follow the load, on a machine with so many CPUs. */
struct thread_count thread_count_make(unsigned fixed, unsigned cpus);

/* Draining took from `start_ns` to `end_ns`. */
void thread_count_update(struct thread_count *count, uint64_t start_ns, uint64_t end_ns);
