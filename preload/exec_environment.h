/* Puts the shim into the environment of a program that is about to start. It changes nothing, so it is safe after
 * vfork. */
#pragma once
#include <alloca.h>

#include "common/protocol/preload_env.h"

enum start_flags { SEARCHES_PATH = 1, REPLACES_PROCESS = 2 };

#ifdef XTRACK_ATTACHED
enum { MAX_ROOM_POINTERS = 1024 }; /* this runs inside posix_spawn, whose child has a small stack */
#else
enum { MAX_ROOM_POINTERS = 16384 };
#endif

/* Returns the room that the edit needs; 0 if the environment is to stay as it is. */
size_t exec_environment_plan(struct preload_edit *edit, char *const *environment, const char *name,
                             enum start_flags flags);

#define CHILD_ENVIRONMENT(environment, name, flags)                                                                    \
	({                                                                                                             \
		struct preload_edit edit;                                                                              \
		size_t room = exec_environment_plan(&edit, environment, name, flags);                                  \
		room ? preload_edit_apply(&edit, alloca(room * sizeof(char *))) : (char **)(environment);              \
	})

enum { DESCRIPTOR_PATH_BYTES = 32 };

/* A path for what is open at `fd`, or for `name` below it; NULL if it does not fit. */
const char *exec_path_at(int fd, const char *name, char *path, size_t size);
