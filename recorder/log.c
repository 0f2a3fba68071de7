#include "recorder/log.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/escape.h"

static bool is_quiet;

void log_set_quiet(bool quiet)
{
	is_quiet = quiet;
}

bool log_is_quiet(void)
{
	return is_quiet;
}

static void log_line(bool wanted, const char *prefix, const char *format, va_list arguments)
{
	char text[4096];

	if (!wanted)
		return;
	vsnprintf(text, sizeof(text), format, arguments);

	char *escaped = escape_text(text);

	fprintf(stderr, "xtrack: %s%s\n", prefix, escaped);
	free(escaped);
}

static bool wants_debug(void)
{
	const char *value = getenv("XTRACK_DEBUG");

	return value && *value && strcmp(value, "0") != 0;
}

#define DEFINE_LOG(name, wanted, prefix)                                                                               \
	void name(const char *format, ...)                                                                             \
	{                                                                                                              \
		va_list arguments;                                                                                     \
		va_start(arguments, format);                                                                           \
		log_line(wanted, prefix, format, arguments);                                                           \
		va_end(arguments);                                                                                     \
	}

DEFINE_LOG(log_error, true, "")
DEFINE_LOG(log_info, !is_quiet, "")
DEFINE_LOG(log_debug, wants_debug(), "debug: ")
