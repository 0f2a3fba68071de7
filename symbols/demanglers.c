#include "symbols/demanglers.h"

#ifdef XTRACK_OLD_RUST_DEMANGLER

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/protocol/affix.h"
#include "common/protocol/limits.h"

/* The old functions take the parts of the path joined by "::". */
int rust_demangle_callback(const char *mangled, int options UNUSED, demangle_callbackref callback, void *context)
{
	char path[LIMIT_NAME_BYTES], *end = path, *next;

	if (!starts_with(mangled, "_ZN") || strlen(mangled) > sizeof(path) / 2)
		return false;
	for (mangled += strlen("_ZN"); isdigit((unsigned char)*mangled);) {
		size_t length = strtoul(mangled, &next, 10);

		if (length == 0 || strnlen(next, length) < length)
			return false;
		end = mempcpy(stpcpy(end, end > path ? "::" : ""), next, length);
		mangled = next + length;
	}
	*end = '\0';
	if (strcmp(mangled, "E") != 0 || !rust_is_mangled(path))
		return false;
	rust_demangle_sym(path);
	callback(path, strlen(path), context);
	return true;
}

#endif
