/*
 * What the shim tells the recorder of a process's tunables: plain facts, which the recorder interprets. The struct is
 * followed by NUL-terminated "VARIABLE=value" strings: GLIBC_TUNABLES and the MALLOC_* variables as the process got
 * them, and as XTRACK_TUNABLES each entry that the shim could not apply.
 */
#pragma once
#include "common/protocol/malloc_tunables.h"

enum { TUNABLE_DESCRIPTION_BYTES = 4096 };

enum description_flag {
	DESCRIBED_OTHER_ALLOCATOR = 1 << 0,
	DESCRIBED_DEBUG_LIBRARY = 1 << 1,   /* libc_malloc_debug is loaded */
	DESCRIBED_SECURE = 1 << 2,          /* AT_SECURE: the loader ignored the environment */
	DESCRIBED_CUT = 1 << 3,             /* a string did not fit and is left out */
	DESCRIBED_FIXED_THRESHOLD = 1 << 4, /* malloc was seen to have stopped adapting its thresholds */
};

enum mallopt_flag {
	MALLOPT_TAKEN = 1 << 0,   /* `value` is that of the last call that malloc took */
	MALLOPT_IGNORED = 1 << 1, /* `ignored_value` is that of a later call, which it did not */
	MALLOPT_THREADED = 1 << 2,
};

struct mallopt_record {
	int32_t value, ignored_value;
	uint32_t flags;
};

struct tunable_description {
	uint32_t glibc_minor, flags;
	uint32_t observed_mask; /* bit N: observed[N] was read from malloc's own state */
	struct mallopt_record mallopt[MALLOC_TUNABLE_COUNT];
	uint64_t observed[MALLOC_TUNABLE_COUNT];
};
