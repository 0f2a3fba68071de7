/*
 * Works out the tunables in effect. What the environment asks for goes through the rules of that release's loader and
 * malloc; mallopt calls override it, and what was read from malloc's own state overrides both.
 */
#pragma once
#include "common/protocol/tunable_description.h"
#include "common/trace/catalog.h"
#include "common/tunables/loader_list.h"

/* A setting's source is one of these, GLIBC_TUNABLES, or the name of a MALLOC_* variable. */
#define SOURCE_DEFAULT "default"
#define SOURCE_MALLOPT "mallopt"
#define SOURCE_DYNAMIC "dynamic" /* malloc raised the threshold by itself */
#define SOURCE_IGNORED "ignored" /* not a setting: the entry only carries its warning */

/* A value that is not a number follows the name, after an equals sign. */
typedef VEC(struct tunable_setting) tunable_settings;

/*
 * Gives malloc's tunables, in the order of their ids, and then whatever else was asked for. `variables` is a
 * NULL-terminated list of "NAME=value". The loader's list is loaded only if a name is not one of malloc's.
 */
tunable_settings tunables_in_effect(const struct tunable_description *facts, char *const *variables,
                                    struct loader_list *loader, struct names *names);
