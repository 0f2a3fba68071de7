/* Prefixes and suffixes of text. */
#pragma once
#include <string.h>

#include "common/protocol/base.h"

/* Most texts differ at once, so this does not first measure the prefix. */
static inline bool starts_with(const char *text, const char *prefix)
{
	while (*prefix && *text == *prefix)
		text++, prefix++;
	return *prefix == '\0';
}

static inline bool ends_with(const char *text, const char *suffix)
{
	return strlen(text) >= strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}
