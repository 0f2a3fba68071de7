/* The one error convention: return false or NULL and fill an xt_error. Only main() prints it. */
#pragma once
#include <stdarg.h>
#include <stdio.h>

#include "common/protocol/base.h"

struct xt_error {
	char text[1024];
};

void error_set(struct xt_error *err, const char *format, ...) PRINTF_LIKE(2);

/* Fills err and yields false, for `return failure(err, "%s: %m", path)`. */
#define failure(err, ...) (error_set(err, __VA_ARGS__), false)

/* In a function like printf(), whose last named parameter is `format`: prints its arguments into an array. */
#define FORMAT_ARGUMENTS(array, format)                                                                                \
	({                                                                                                             \
		va_list arguments_;                                                                                    \
		va_start(arguments_, format);                                                                          \
		vsnprintf(array, sizeof(array), format, arguments_);                                                   \
		va_end(arguments_);                                                                                    \
	})
