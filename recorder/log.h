/* xtrack's own words. They go to stderr, and whatever came from the traced program is escaped. */
#pragma once
#include "common/protocol/base.h"

enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

void log_set_quiet(bool quiet);
bool log_is_quiet(void);

/* Each prints "xtrack: " and one line. Errors show even with -q; debug lines only with XTRACK_DEBUG=1. */
void log_error(const char *format, ...) PRINTF_LIKE(1);
void log_info(const char *format, ...) PRINTF_LIKE(1);
void log_debug(const char *format, ...) PRINTF_LIKE(1);
