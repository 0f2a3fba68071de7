/* The tunables that a user asks for: checked against this glibc, and spelled as its loader needs them. */
#pragma once
#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/protocol/malloc_tunables.h"

struct tunable_choice {
	char *name;  /* in full */
	char *value; /* in decimal, unless the tunable takes text */
};

/* A zeroed set is empty. */
typedef VEC(struct tunable_choice) tunable_set;

/* Adds "NAME=VALUE", or several joined by colons. The last value for a name wins. */
bool tunable_set_add(tunable_set *set, const char *argument, struct xt_error *err);

/*
 * The value for GLIBC_TUNABLES: what `inherited` holds for other names, then the set. With NULL for `inherited` it is
 * the set alone, which is what to echo to the user. The caller frees it.
 */
char *tunable_set_merge(const tunable_set *set, const char *inherited);

/* Whether MALLOC_DEBUG_LIBRARY must be preloaded, after the shim, for the set to have its effect. */
bool tunable_set_needs_debug_library(const tunable_set *set);

/* Writes the list that the shim applies through mallopt. Fails, naming it, on what a running process cannot change. */
bool tunable_set_for_attach(const tunable_set *set, char *list, size_t size, struct xt_error *err);

void tunable_set_destroy(tunable_set *set);
