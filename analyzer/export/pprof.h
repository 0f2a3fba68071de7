/* pprof's profile.proto, within the limits of Pyroscope and Parca. */
#pragma once
#include "analyzer/export/sink.h"

struct pprof_options {
	bool only_go_types;       /* whose consumers know which of them are cumulative */
	const char *default_type; /* NULL: peak_space */
	uint64_t duration_ms;     /* 0 for a snapshot, which Parca would otherwise take for a difference */
};

/* The sink must compress with gzip. */
void pprof_write(const struct report *report, const struct pprof_options *options, struct sink *sink);
