/* Whether readings of live bytes keep rising, as a leak's do, or level off, as a table's and a cache's do. */
#pragma once
#include "common/trace/history.h"

enum { TREND_MIN_POINTS = 8 };

/* The readings are about evenly spaced. */
struct series {
	double seconds[HISTORY_POINTS];
	int64_t bytes[HISTORY_POINTS];
	size_t count;
	double sample_bytes; /* 0 if they are exact */
};

struct trend {
	double bytes_per_s; /* 0 unless they keep rising */
	double seconds;     /* for which they were watched */
	int64_t gained_bytes;
	bool is_steady; /* along a line, or by doubling */
	bool is_freed_at_end;
};

struct trend trend_of(struct series series);
