/* LeakSanitizer's patterns: `*` is any run of characters, `^` and `$` anchor, and nothing else is special. */
#pragma once
#include "common/protocol/base.h"

/* Unless `whole`, an end that is not anchored may lie anywhere in the text. */
bool pattern_matches(const char *pattern, const char *text, bool whole);
