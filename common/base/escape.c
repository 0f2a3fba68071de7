#include "common/base/escape.h"

#include <string.h>

#include "common/base/memory.h"

/* Returns the length of the well-formed character at `text`, or 0. */
static size_t decode_utf8(const char *text, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	*code = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);

	*code &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (bytes[i] & 0x3f);
	}
	return *code < smallest[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000) ? 0 : length;
}

static bool is_printable(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	bool breaks_or_reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return !control && !breaks_or_reorders;
}

size_t printable_length(const char *text)
{
	uint32_t code;
	size_t length = decode_utf8(text, &code);

	return is_printable(code) ? length : 0;
}

char *escape_text(const char *text)
{
	char *escaped = xreallocarray(NULL, strlen(text) + 1, 4), *next = escaped;

	while (*text) {
		size_t length = printable_length(text);

		if (length > 0)
			next = mempcpy(next, text, length);
		else
			next += sprintf(next, "\\x%02x", (uint8_t)*text);
		text += MAX(length, 1);
	}
	*next = '\0';
	return escaped;
}

void put_escaped(FILE *out, const char *text)
{
	AUTO_FREE char *escaped = escape_text(text);

	fputs(escaped, out);
}

void put_json_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		uint32_t code;
		size_t length = decode_utf8(text, &code);
		bool ends_script = code == '<' && text[1] && strchr("/!", text[1]);

		if (length == 0)
			fputs("\\ufffd", out);
		else if (code == '"' || code == '\\')
			fprintf(out, "\\%c", (char)code);
		else if (!is_printable(code) || ends_script)
			fprintf(out, "\\u%04x", code);
		else
			fwrite_unlocked(text, 1, length, out);
		text += MAX(length, 1);
	}
	putc_unlocked('"', out);
}

void put_shell_word(FILE *out, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";

	if (*word && word[strspn(word, plain)] == '\0') {
		fputs(word, out);
		return;
	}

	AUTO_FREE char *escaped = escape_text(word);

	putc('\'', out);
	for (const char *next = escaped; *next; next++) {
		if (*next == '\'')
			fputs("'\\'", out);
		putc(*next, out);
	}
	putc('\'', out);
}
