/* The glibc.malloc tunables, and how users spell their names and values. Nothing here allocates. */
#pragma once
#include "common/protocol/base.h"

#define MALLOC_NAMESPACE "glibc.malloc."
#define TUNABLES_VARIABLE "GLIBC_TUNABLES"
#define LIVE_TUNABLES_VARIABLE "XTRACK_TUNABLES"
#define MALLOC_DEBUG_LIBRARY "libc_malloc_debug.so.0"

enum malloc_tunable_id {
	TUNABLE_MMAP_THRESHOLD,
	TUNABLE_TRIM_THRESHOLD,
	TUNABLE_TOP_PAD,
	TUNABLE_MMAP_MAX,
	TUNABLE_ARENA_MAX,
	TUNABLE_ARENA_TEST,
	TUNABLE_MXFAST,
	TUNABLE_PERTURB,
	TUNABLE_TCACHE_MAX,
	TUNABLE_TCACHE_COUNT,
	TUNABLE_TCACHE_UNSORTED_LIMIT,
	TUNABLE_HUGETLB,
	TUNABLE_CHECK,
	MALLOC_TUNABLE_COUNT,
};

struct malloc_tunable {
	const char *name;     /* in full */
	const char *variable; /* the MALLOC_* variable, or NULL */
	int mallopt_param;    /* 0 if a running process cannot change it */
	bool fixes_threshold; /* setting it, even to its default, stops the mmap threshold from adapting */
	uint64_t initial;     /* what malloc starts with; the loader lists 0 instead */
	uint64_t min, max;    /* what the loader and malloc both accept */
};

/* Text that need not end in a NUL. */
struct slice {
	const char *text;
	size_t length;
};

static inline struct slice slice_of(const char *text)
{
	return (struct slice){ text, __builtin_strlen(text) };
}

static inline bool slice_is(struct slice slice, const char *text)
{
	return __builtin_strlen(text) == slice.length && __builtin_memcmp(slice.text, text, slice.length) == 0;
}

/* One item of a list such as "a=1:b=2". Without an equals sign, all of it is the name and value.text is NULL. */
struct tunable_entry {
	struct slice whole, name, value;
};

/* Why a setting cannot be made through mallopt. */
enum live_obstacle { LIVE_POSSIBLE, LIVE_UNKNOWN, LIVE_FIXED, LIVE_NOT_A_NUMBER, LIVE_OUT_OF_RANGE, LIVE_TOO_WIDE };

/* The x of the running glibc 2.x. */
unsigned glibc_minor_version(void);

/* The tunable as glibc 2.`minor` has it. */
struct malloc_tunable malloc_tunable(enum malloc_tunable_id id, unsigned minor);

bool malloc_tunable_accepts(enum malloc_tunable_id id, unsigned minor, uint64_t value);

/* Takes the next item off *list, which items separate by colons. Empty items count. False at the end. */
bool tunable_next_entry(const char **list, struct tunable_entry *entry);

/* Drops what the spellings add: "glibc.malloc.top_pad", "MALLOC_TOP_PAD_" and "M_TOP_PAD" leave top_pad or TOP_PAD. */
struct slice tunable_bare_name(struct slice name);

/* Lower case, with a hyphen as an underscore. */
char tunable_fold(char letter);
bool tunable_names_match(struct slice typed, const char *name);

/* Takes any spelling. Returns MALLOC_TUNABLE_COUNT if there is no such tunable. */
enum malloc_tunable_id malloc_tunable_find(struct slice name);

/* "4096", "0x1000", "4k", "1.5M" and "1MiB", in powers of 1024; "-1" is the largest number. */
bool tunable_parse_number(struct slice text, uint64_t *value);

/* Checks an entry for mallopt. Sets *id unless the name is unknown, and *value if the value is a number. */
enum live_obstacle tunable_check_live(const struct tunable_entry *entry, unsigned minor, enum malloc_tunable_id *id,
                                      uint64_t *value);
