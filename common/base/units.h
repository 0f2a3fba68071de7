/* Sizes and durations, as users type them and as reports print them. */
#pragma once
#include <time.h>

#include "common/protocol/base.h"

/* Returned by value, so that several fit in one printf: format_bytes(n).text */
struct short_text {
	char text[32];
};

/* As heaptrack prints sizes, in powers of 1000: "512B", "43.24M", "-1.02K". */
struct short_text format_bytes(int64_t bytes);

/* "1,234,567" */
struct short_text format_count(int64_t count);

/* "40ms", "1.25s", "2m05s", "3h20m" */
struct short_text format_duration(uint64_t ms);

/* "200M", "200m", "200 MB" and "1.5G" are powers of 1000; "200MiB" and "200Mi" of 1024. At most INT64_MAX. */
bool parse_bytes(const char *text, uint64_t *bytes);

/* "30", "30s", "500ms", "10m", "2h" */
bool parse_duration(const char *text, uint64_t *ms);

uint64_t clock_ns(clockid_t clock);

/* Milliseconds and nanoseconds of CLOCK_MONOTONIC. */
uint64_t monotonic_ms(void);
uint64_t monotonic_ns(void);
