#include "symbols/shorten.h"

#include <string.h>

#include "common/protocol/base.h"

#define GAP "..."

enum { GAP_BYTES = sizeof(GAP) - 1, DEEPEST_KEPT = 2 };

static bool follows(const char *start, const char *next, const char *word)
{
	size_t length = strlen(word);

	return (size_t)(next - start) >= length && memcmp(next - length, word, length) == 0;
}

/* How the character at `next` changes the depth. The brackets in "operator<<" and "->" do not. */
static int depth_change(const char *start, const char *next, const char brackets[2])
{
	if (*next != brackets[0] && *next != brackets[1])
		return 0;
	if (*brackets == '<' && (follows(start, next, "operator") || follows(start, next, "-") ||
	                         (next > start && next[-1] == *next && follows(start, next - 1, "operator")) ||
	                         follows(start, next, "operator<=")))
		return 0;
	return *next == brackets[0] ? 1 : -1;
}

/* Empties the brackets that lie inside `kept` others. */
static void elide(char *name, const char brackets[2], size_t kept)
{
	const size_t worth_eliding = *brackets == '(' ? strlen("anonymous namespace") : GAP_BYTES;
	char *out = name, *opened = NULL;
	size_t depth = 0;

	for (const char *next = name; *next; next++) {
		*out = *next;

		int change = depth_change(name, out, brackets);

		if (change > 0 && depth++ == kept)
			opened = out + 1;
		if (change < 0 && depth > 0 && --depth == kept && opened && (size_t)(out - opened) > worth_eliding) {
			out = mempcpy(opened, GAP, GAP_BYTES);
			*out = brackets[1];
		}
		out++;
	}
	*out = '\0';
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static void cut_middle(char *name, size_t length, size_t limit)
{
	size_t half = (limit - GAP_BYTES) / 2;
	char *head_end = name + half, *tail = name + length - half;

	while (head_end > name && continues_character(*head_end))
		head_end--;
	while (continues_character(*tail))
		tail++;
	memmove(mempcpy(head_end, GAP, GAP_BYTES), tail, strlen(tail) + 1);
}

void shorten_name(char *name, size_t limit)
{
	for (int kept = DEEPEST_KEPT; kept >= 0 && strlen(name) > limit; kept--)
		elide(name, "<>", kept);
	if (strlen(name) > limit)
		elide(name, "()", 0);
	if (strlen(name) > limit)
		cut_middle(name, strlen(name), limit);
}
