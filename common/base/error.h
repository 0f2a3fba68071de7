/* The one error convention: return false or NULL and fill an xt_error. Only main() prints it. */
#pragma once
#include "common/protocol/base.h"

struct xt_error {
	char text[1024];
};

void error_set(struct xt_error *err, const char *format, ...) PRINTF_LIKE(2);

/* Fills err and yields false, for `return failure(err, "%s: %m", path)`. */
#define failure(err, ...) (error_set(err, __VA_ARGS__), false)
