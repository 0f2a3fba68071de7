/* Downloads from the servers in DEBUGINFOD_URLS. libdebuginfod, which brings curl and TLS, is loaded on first use. */
#pragma once
#include "common/base/error.h"

/* A descriptor for the debug file, or -1. Fills err only if there is more to say than that no server has it. */
int debuginfod_fetch(const char *build_id, struct xt_error *err);
