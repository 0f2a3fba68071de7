/* The words that refusals, warnings and listings share. */
#pragma once
#include "common/tunables/loader_list.h"

/* For "%.*s". Text from users and processes is cut, so that the rest of a message always fits. */
#define SLICE_ARGUMENTS(slice) (int)MIN((slice).length, 120), (slice).text

struct phrase {
	char text[200];
};

/* "1 or more", "0 to 255", "any" */
struct phrase describe_range(uint64_t min, uint64_t max);
struct phrase describe_malloc_range(enum malloc_tunable_id id, unsigned minor);

/* The full name of the malloc tunable, or of the one in `loader`, that is few edits from any spelling. Or NULL. */
const char *nearest_tunable(struct slice name, const struct loader_list *loader);

/* "no such tunable; did you mean glibc.malloc.arena_max?" */
struct phrase describe_unknown(struct slice name, const struct loader_list *loader);

/* Why tunable_check_live() refuses the entry. */
struct phrase describe_live_obstacle(const struct tunable_entry *entry, unsigned minor);

/* One line on what the tunable does; "" if it is newer than xtrack. */
const char *tunable_meaning(const char *name);
