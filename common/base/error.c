#include "common/base/error.h"

void error_set(struct xt_error *err, const char *format, ...)
{
	FORMAT_ARGUMENTS(err->text, format);
}
