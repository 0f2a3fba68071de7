/* The tunables of this system's glibc, in every namespace, as its loader lists them. */
#pragma once
#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/protocol/malloc_tunables.h"

struct listed_tunable {
	const char *name;
	const char *text; /* the value if the tunable takes text, else NULL */
	uint64_t value, min, max;
};

/* Starts zeroed. */
struct loader_list {
	VEC(struct listed_tunable) tunables; /* sorted by name */
	char *output;                        /* holds the names and texts */
	bool only_mallocs;                   /* before glibc 2.33 the loader lists none, so these are xtrack's own */
};

/* Runs the loader in the present environment, unless this list has done so. It takes a millisecond. */
bool loader_list_load(struct loader_list *list, struct xt_error *err);

/* By its exact, full name. NULL if there is none. */
const struct listed_tunable *loader_list_find(const struct loader_list *list, struct slice name);

void loader_list_destroy(struct loader_list *list);
