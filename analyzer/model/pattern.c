#include "analyzer/model/pattern.h"

#include <string.h>

bool pattern_matches(const char *pattern, const char *text, bool whole)
{
	if (strcmp(pattern, text) == 0)
		return *text;

	bool at_start = whole || *pattern == '^';
	const char *end = text + strlen(text);

	pattern += *pattern == '^';

	size_t pattern_length = strlen(pattern);
	bool to_end = pattern_length > 0 && pattern[pattern_length - 1] == '$';
	const char *pattern_end = pattern + pattern_length - to_end;

	if (text == end)
		return false;
	/* Taking each piece's first occurrence leaves the most room for the rest. Only an anchored one has no choice.
	 */
	for (;; at_start = false) {
		const char *star = memchr(pattern, '*', pattern_end - pattern);
		size_t length = (star ? star : pattern_end) - pattern, left = end - text;

		if (length > left)
			return false;
		if (!star && (to_end || whole))
			return (!at_start || length == left) && memcmp(end - length, pattern, length) == 0;
		text = memmem(text, at_start ? length : left, pattern, length);
		if (!text || !star)
			return text;
		text += length;
		pattern = star + 1;
	}
}
