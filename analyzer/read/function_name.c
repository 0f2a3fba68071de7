#include "analyzer/read/function_name.h"

#include <ctype.h>
#include <string.h>

#include "common/base/memory.h"

#define HEX_DIGITS "0123456789abcdef"

enum { RUST_HASH_DIGITS = 16, RUST_CRATE_HASH_MIN_DIGITS = 8 };

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

/* The length of a piece whose brackets and spaces are not structure; 0 if none begins at `at`. */
static size_t literal_length(const char *name, const char *at)
{
	static const char anonymous[] = "(anonymous namespace)", keyword[] = "operator";

	if (*at == '(')
		return starts_with(at, anonymous) ? strlen(anonymous) : 0;
	if (*at == '-')
		return at[1] == '>' ? 2 : 0;
	if (!starts_with(at, keyword) || (at > name && is_word_character(at[-1])))
		return 0;

	const char *end = at + strlen(keyword);

	if (starts_with(end, "()") || starts_with(end, "[]"))
		end += 2;
	else if (*end == ' ')
		end += strcspn(end, "(<");
	else
		end += strspn(end, "<>=!+-*/%&|^~,");
	return end - at + starts_with(end, " <");
}

/* Just past the bracket that closes the one at `open`, or the end of the name. */
static const char *skip_brackets(const char *name, const char *open)
{
	const char *pair = *open == '<' ? "<>o-(" : *open == '(' ? "()" : *open == '{' ? "{}" : "[]";
	const char *at = open;

	for (size_t depth = 0; *(at += strcspn(at, pair));) {
		size_t literal = *open == '<' ? literal_length(name, at) : 0;

		if (literal > 0) {
			at += literal;
			continue;
		}
		depth += (*at == pair[0]) - (*at == pair[1]);
		at++;
		if (depth == 0)
			break;
	}
	return at;
}

const char *function_name_start(const char *name)
{
	const char *start = name;

	for (const char *at = name; *(at += strcspn(at, " <({[o"));) {
		size_t literal = literal_length(name, at);

		if (literal > 0)
			at += literal;
		else if (*at == '(' && at > name && at[-1] != ' ')
			return start;
		else if (*at == ' ')
			start = ++at;
		else
			at = *at == 'o' ? at + 1 : skip_brackets(name, at);
	}
	return name; /* only a name with parameters has a return type */
}

const char *function_name_last_part(const char *name)
{
	const char *part = name;

	for (const char *at = name; *(at += strcspn(at, ":<({[o"));) {
		size_t literal = literal_length(name, at);

		if (literal > 0)
			at += literal;
		else if (starts_with(at, "::"))
			part = at += strlen("::");
		else
			at = *at == 'o' || *at == ':' ? at + 1 : skip_brackets(name, at);
	}
	return part;
}

bool function_name_has_parameters(const char *name)
{
	const char *at = function_name_last_part(name);

	for (at += literal_length(name, at); *(at += strcspn(at, "<({["));) {
		if (*at == '(')
			return true;
		at = skip_brackets(name, at);
	}
	return false;
}

static bool is_suffix(const char *at)
{
	static const char *const suffixes[] = { " [clone ",  ".isra",  ".part",       ".cold",        ".constprop",
		                                ".lto_priv", ".llvm.", ".localalias", ".specialized", ".__uniq" };

	if (starts_with(at, "::h"))
		return strspn(at + 3, HEX_DIGITS) == RUST_HASH_DIGITS && !is_word_character(at[3 + RUST_HASH_DIGITS]);
	for (size_t i = 0; (*at == ' ' || *at == '.') && i < LENGTH(suffixes); i++)
		if (starts_with(at, suffixes[i]))
			return true;
	return *at == '@' || (*at == '.' && at[1] && !at[1 + strspn(at + 1, "0123456789")]);
}

/* Just past the parameters and their qualifiers, or an ABI tag or crate hash; `at` itself if none is there. */
static const char *skip_signature_piece(const char *name, const char *at)
{
	static const char *const qualifiers[] = { " const", " volatile", " &&", " &" };

	if (*at == '[' && (starts_with(at, "[abi:") || strspn(at + 1, HEX_DIGITS) >= RUST_CRATE_HASH_MIN_DIGITS))
		return skip_brackets(name, at);
	if (*at != '(' || at == name)
		return at;
	at = skip_brackets(name, at);
	for (size_t i = 0; i < LENGTH(qualifiers); i++)
		if (starts_with(at, qualifiers[i]))
			at += strlen(qualifiers[i]);
	return at;
}

/* Rust writes a method as <Type as Trait>::name, where the brackets hold what matters most. */
static bool opens_arguments(const char *name, const char *at)
{
	return *at == '<' && at > name && !starts_with(at, "<impl ") && at[-1] != '<';
}

char *function_name_reduce(const char *name, unsigned keep)
{
	bool bare = !(keep & NAME_SIGNATURE);
	char *reduced = xcalloc(strlen(name) + 2, 1), *out = reduced;

	for (const char *at = bare ? function_name_start(name) : name;
	     *at && !(bare && out > reduced && is_suffix(at));) {
		size_t literal = literal_length(name, at);
		const char *after = bare && literal == 0 ? skip_signature_piece(name, at) : at;

		if (after > at) {
			at = after;
		} else if (literal == 0 && !(keep & NAME_TEMPLATES) && opens_arguments(name, at)) {
			out = stpcpy(out, "<>");
			at = skip_brackets(name, at);
		} else {
			out = mempcpy(out, at, MAX(literal, 1));
			at += MAX(literal, 1);
		}
	}
	return reduced;
}

/* "<Type as Trait>::method" becomes "Type::method". */
static char *without_trait(const char *name)
{
	const char *end = *name == '<' ? skip_brackets(name, name) : name, *trait = NULL;

	for (const char *at = name + 1; at < end && !trait; at = *at == '<' ? skip_brackets(name, at) : at + 1)
		trait = starts_with(at, " as ") ? at : NULL;
	return trait ? xasprintf("%.*s%s", (int)(trait - name - 1), name + 1, end) : xstrdup(name);
}

/* Just past the first "::" that is outside all brackets; NULL if there is none. */
static const char *next_part(const char *name, const char *at)
{
	while (*(at += strcspn(at, ":<({[")) && !starts_with(at, "::"))
		at = *at == ':' ? at + 1 : skip_brackets(name, at);
	return *at ? at + strlen("::") : NULL;
}

static int whole_characters(const char *text, size_t bytes)
{
	while (bytes > 0 && (text[bytes] & 0xc0) == 0x80)
		bytes--;
	return (int)bytes;
}

char *function_name_fit(const char *name, size_t bytes)
{
	static const char gap[] = "...";
	AUTO_FREE char *plain = without_trait(name);
	size_t length = strlen(plain);
	const char *kept = next_part(plain, plain), *last = function_name_last_part(plain);
	int crate_length = kept ? (int)(kept - plain) : 0;

	if (length <= bytes)
		return xstrdup(plain);

	/* The part before the last is the type. */
	for (const char *next; kept && (next = next_part(plain, kept)) && next < last; kept = next)
		if (crate_length + strlen(gap) + strlen(next) <= bytes)
			return xasprintf("%.*s%s%s", crate_length, plain, gap, next);

	bool skips_scopes = kept && kept > plain + crate_length && kept < last;
	AUTO_FREE char *shorter = skips_scopes ? xasprintf("%.*s%s%s", crate_length, plain, gap, kept) : xstrdup(plain);
	size_t end_bytes = MIN(strlen(last), bytes / 2 - strlen(gap));
	const char *end = shorter + strlen(shorter) - end_bytes;

	while ((*end & 0xc0) == 0x80)
		end++;
	return xasprintf("%.*s%s%s", whole_characters(shorter, bytes - end_bytes - strlen(gap)), shorter, gap, end);
}
