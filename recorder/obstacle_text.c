#include "recorder/obstacle_text.h"

const struct obstacle_text obstacle_texts[OBSTACLE_COUNT] = {
	[OBSTACLE_STATIC] = { "is statically linked, so no library can be loaded into it",
	                      "Link it without -static, or use valgrind --tool=massif" },
	[OBSTACLE_SET_ID] = { "is set-uid or set-gid, or has file capabilities, so the loader ignores LD_PRELOAD",
	                      "Run xtrack as the user that it changes to, or on a plain copy of the file" },
	[OBSTACLE_OTHER_MACHINE] = { "is a 32-bit program, or one for another kind of CPU",
	                             "Build it as a 64-bit program for this machine" },
	[OBSTACLE_OTHER_LIBC] = { "uses musl, or another C library than glibc", "Build it against glibc" },
	[OBSTACLE_SANITIZER] = { "is built or preloaded with a sanitizer, which brings its own malloc",
	                         "Use a build without -fsanitize" },
	[OBSTACLE_VALGRIND] = { "runs under valgrind, which brings its own malloc", "Run it without valgrind" },
	[OBSTACLE_SHIM_UNREADABLE] = { "cannot read xtrack's library, after a change of user or of root folder",
	                               "Install xtrack where it can, or attach with --pid" },
};
