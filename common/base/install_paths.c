#include "common/base/install_paths.h"

#include <string.h>
#include <sys/auxv.h>

#include "common/base/memory.h"

char *installed_path(const char *relative)
{
	AUTO_FREE char *prefix = realpath("/proc/self/exe", NULL);

	if (!prefix)
		prefix = realpath((const char *)getauxval(AT_EXECFN), NULL);
	for (int level = 0; prefix && level < 2; level++) {
		char *slash = strrchr(prefix, '/');

		if (slash)
			*slash = '\0';
	}
	return xasprintf("%s/%s", prefix ? prefix : "/usr", relative);
}
