#include "common/base/complain.h"

#include <errno.h>
#include <stdarg.h>

#include "common/base/escape.h"
#include "common/base/memory.h"

void complain(const char *format, ...)
{
	va_list arguments;
	AUTO_FREE char *text = NULL;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		memory_exhausted();
	va_end(arguments);

	AUTO_FREE char *escaped = escape_text(text);

	fprintf(stderr, "%s: %s\n", program_invocation_short_name, escaped);
}

bool flush_stream(FILE *out, const char *name, struct xt_error *err)
{
	if (fflush(out) != 0)
		return failure(err, "%s: %m", name);
	return !ferror(out) || failure(err, "%s: a write failed", name);
}

bool finish_stdout(void)
{
	struct xt_error err;
	bool written = flush_stream(stdout, "standard output", &err);

	if (!written)
		complain("%s", err.text);
	return written;
}
