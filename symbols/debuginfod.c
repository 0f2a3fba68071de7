#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libdebuginfod.so.1"

static void *client;
static int (*find_debuginfo)(void *client, const char *build_id, int length, char **path);

static bool load(struct xt_error *err)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !*urls)
		return failure(err, "debuginfod was not used: DEBUGINFOD_URLS names no server.");

	void *library = dlopen(LIBRARY, RTLD_LAZY);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;

	find_debuginfo = library ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
	client = begin && find_debuginfo ? begin() : NULL;
	return client || failure(err, "debuginfod was not used: " LIBRARY " cannot be loaded.");
}

int debuginfod_fetch(const char *build_id, struct xt_error *err)
{
	/* The text goes into a URL and a file name. */
	if (build_id[strspn(build_id, "0123456789abcdef")] != '\0' || (!client && !load(err)))
		return -1;

	int fd = find_debuginfo(client, build_id, 0 /* the id is text */, NULL);

	if (fd < 0 && fd != -ENOENT)
		error_set(err, "A download from debuginfod failed: %s.", strerror(-fd));
	return MAX(fd, -1);
}
