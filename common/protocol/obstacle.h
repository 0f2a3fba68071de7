/* Looks at a program before it starts, to tell whether the shim can trace it. Safe after vfork. May set errno. */
#pragma once
#include "common/protocol/base.h"

enum obstacle {
	OBSTACLE_NONE, /* or the file cannot be read: then exec will tell */
	OBSTACLE_STATIC,
	OBSTACLE_SET_ID,
	OBSTACLE_OTHER_MACHINE,
	OBSTACLE_OTHER_LIBC,
	OBSTACLE_SANITIZER,
	OBSTACLE_SHIM_UNREADABLE,
	OBSTACLE_VALGRIND,
	OBSTACLE_COUNT,
};

/* For a script, it is the interpreter that counts. */
enum obstacle obstacle_in_environment(const char *path, char *const *environment);

/* Whether a process with this environment runs under one of valgrind's tools that replace malloc. */
bool obstacle_is_valgrind(char *const *environment);

/* Whether the program would fail, or its loader complain, if the shim were preloaded. */
static inline bool obstacle_forbids_preload(enum obstacle obstacle)
{
	return obstacle != OBSTACLE_NONE && obstacle != OBSTACLE_STATIC;
}

/* Finds a program as execvp() does. `search_path` may be NULL. The result is `name` or `found`; NULL if there is none.
 */
const char *program_find(const char *name, const char *search_path, char *found, size_t size);
