#include "recorder/log.h"

#include <stdlib.h>
#include <string.h>

static bool is_quiet;

void log_set_quiet(bool quiet)
{
	is_quiet = quiet;
}

bool log_is_quiet(void)
{
	return is_quiet;
}

bool log_wants_debug(void)
{
	const char *value = getenv("XTRACK_DEBUG");

	return value && *value && strcmp(value, "0") != 0;
}
