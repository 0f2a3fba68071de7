/* Valgrind's massif format: a snapshot at the start, at the peak, and at each point of the timeline. */
#pragma once
#include "analyzer/export/sink.h"

void massif_write(const struct report *report, const struct massif_options *options, struct sink *sink);
