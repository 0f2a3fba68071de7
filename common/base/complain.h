/* What every program says on stderr, and how it learns that its output was not written. */
#pragma once
#include <stdio.h>

#include "common/base/error.h"

/* Prints the program's name and one line. The line is escaped, so it may quote names from the traced program. */
void complain(const char *format, ...) PRINTF_LIKE(1);

/* Fails if this or any earlier write to the stream did. */
bool flush_stream(FILE *out, const char *name, struct xt_error *err);

/* The same for stdout. It complains of a failure itself. */
bool finish_stdout(void);
