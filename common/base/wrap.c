#include "common/base/wrap.h"

#include <string.h>

#include "common/protocol/affix.h"

size_t wrap_line_length(const char *text, size_t columns)
{
	size_t length = strcspn(text, " ");

	while (text[length]) {
		const char *word = text + length + 1, *end = word + strcspn(word, " ");
		const char *value_end = *end && starts_with(word, "--") ? end + 1 + strcspn(end + 1, " ") : end;

		if ((size_t)(value_end - text) > columns)
			break;
		length = end - text;
	}
	return length;
}

size_t wrap_line_count(const char *text, size_t columns)
{
	size_t count = 1;

	for (; *(text += wrap_line_length(text, columns)); text++)
		count++;
	return count;
}
