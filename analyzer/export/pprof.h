/* pprof's profile.proto, with a sample per stack. The sink must compress with gzip. */
#pragma once
#include "analyzer/export/sink.h"

void pprof_write(const struct report *report, struct sink *sink);
