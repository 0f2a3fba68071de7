/* Valgrind's massif format: a snapshot at the start, at the peak, and at each point of the timeline. */
#pragma once
#include "analyzer/export/sink.h"

struct massif_options {
	double threshold_percent; /* from 0 to 100 */
	size_t detailed_every;    /* 0: no snapshot has a tree */
};

void massif_write(const struct report *report, const struct massif_options *options, struct sink *sink);
