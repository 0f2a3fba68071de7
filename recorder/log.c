#include "recorder/log.h"

#include <stdlib.h>
#include <string.h>

bool log_is_quiet;

bool log_wants_debug(void)
{
	const char *value = getenv("XTRACK_DEBUG");

	return value && *value && strcmp(value, "0") != 0;
}
