/* The peak of the memory that all processes take together, with each shared page counted once. */
#pragma once
#include "recorder/tracee.h"

/* Starts zeroed. */
struct pss_watch {
	uint64_t peak_bytes;
	uint64_t rss_at_last, shared_at_last; /* at the last reading: the sum of the RSS, and its excess over the PSS */
	size_t count_at_last;
	uint64_t paid_ns; /* the readings so far use up the budget until this time */
};

/* Call it after the processes' RSS was sampled. It reads their PSS if that may be a new peak, and is affordable. */
void pss_watch_update(struct pss_watch *watch, struct tracee *const *tracees, size_t count);
