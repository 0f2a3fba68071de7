/* The lines of a perf map, in which a JIT compiler lists the code that it has made. Any bytes are accepted. */
#pragma once
#include "recorder/address_range.h"

struct perf_map_entry {
	struct address_range code;
	const char *function, *file; /* the second may be "" */
	uint32_t line;
};

/* Takes "START SIZE NAME" apart, in place. False if it is no such line. */
bool perf_map_parse(char *line, struct perf_map_entry *entry);
