/* xtrack's own words. They go to stderr, and whatever came from the traced program is escaped. */
#pragma once
#include "common/base/complain.h"

enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

extern bool log_is_quiet;

bool log_wants_debug(void);

/* Errors go through complain(), and so show even with -q. Debug lines show only with XTRACK_DEBUG=1. */
#define log_info(...) (log_is_quiet ? (void)0 : complain(__VA_ARGS__))
#define log_debug(...) (log_wants_debug() ? complain("debug: " __VA_ARGS__) : (void)0)
