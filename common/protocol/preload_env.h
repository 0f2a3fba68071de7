/* Edits the variables that bring the shim into a program. It allocates nothing, so it is safe after vfork. */
#pragma once
#include "common/protocol/base.h"

#define SHIM_FILE_NAME "libxtrack_preload.so"

/* The value of a variable, or NULL. `environment` may be NULL. */
const char *environment_value(char *const *environment, const char *name);

struct preload_edit {
	char *const *environment;
	const char *shim_path;
	const char *recorder; /* the value for RECORDER_VARIABLE; NULL takes the shim out instead */
};

/* Whether the environment is as the edit would make it. */
bool preload_edit_is_done(const struct preload_edit *edit);

/* The room that preload_edit_apply() needs, in pointers. */
size_t preload_edit_size(const struct preload_edit *edit);

/* Builds the new environment, and its changed strings, in `room`. The user's own preloads stay, after the shim. */
char **preload_edit_apply(const struct preload_edit *edit, char **room);
