#include "analyzer/read/heaptrack/rust_names.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "common/protocol/affix.h"
#include "common/protocol/limits.h"
#include "symbols/demanglers.h"

#define HASH_PREFIX "::h"
#define BASE62_DIGITS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { HASH_DIGITS = 16 };

struct demangled {
	jmp_buf full;
	size_t length;
	char text[LIMIT_NAME_BYTES];
};

/* Back references let a short name expand without end, and the demangler has no other way to be stopped. */
static void append(const char *piece, size_t length, void *context)
{
	struct demangled *out = context;

	if (length > sizeof(out->text) - out->length)
		longjmp(out->full, 1);
	if (length > 0) /* an empty piece can be NULL */
		memcpy(out->text + out->length, piece, length);
	out->length += length;
}

static bool demangle(const char *mangled, struct demangled *out)
{
	out->length = 0;
	if (setjmp(out->full))
		return false;
	return rust_demangle_callback(mangled, 0, append, out) && out->length > 0;
}

/* libiberty counts through a binder's lifetimes, up to 2^64 of them, even while it prints nothing. */
static bool may_bind_many_lifetimes(const char *mangled)
{
	enum { HARMLESS_DIGITS = 1 };

	for (const char *binder = mangled; (binder = strchr(binder + 1, 'G'));) {
		if (binder[-1] != 'F' && binder[-1] != 'D')
			continue;

		size_t digits = strspn(binder + 1, BASE62_DIGITS);

		if (digits > HARMLESS_DIGITS && binder[1 + digits] == '_')
			return true;
		binder += digits;
	}
	return false;
}

/* Returns the end of a path like a::b::h0123456789abcdef, which a compiler's suffix may follow, or NULL. */
static const char *end_of_hashed_path(const char *text)
{
	for (const char *hash = text; (hash = strstr(hash, HASH_PREFIX));) {
		hash += strlen(HASH_PREFIX);
		if (strspn(hash, "0123456789abcdef") == HASH_DIGITS && strchr(" .", hash[HASH_DIGITS]))
			return hash + HASH_DIGITS;
	}
	return NULL;
}

/* Undoes what the C++ demangler did. The caller frees the result. */
static char *mangle_again(const char *path, const char *end)
{
	char *mangled = xreallocarray(NULL, end - path + sizeof("_ZNE"), 2), *next = stpcpy(mangled, "_ZN");

	while (path < end) {
		const char *separator = memmem(path, end - path, "::", 2);
		int length = (separator ? separator : end) - path;

		next += sprintf(next, "%d%.*s", length, length, path);
		path = separator ? separator + 2 : end;
	}
	strcpy(next, "E");
	return mangled;
}

name_id rust_name_tidied(struct names *names, name_id name)
{
	const char *text = names_text(names, name), *end = end_of_hashed_path(text);
	bool is_mangled = starts_with(text, "_ZN") || (starts_with(text, "_R") && !may_bind_many_lifetimes(text));

	if (!end && !is_mangled)
		return name;

	struct demangled out;
	AUTO_FREE char *mangled = end ? mangle_again(text, end) : xstrdup(text);
	char *suffix = strstr(mangled, ".llvm.");

	if (suffix)
		*suffix = '\0';
	if (demangle(mangled, &out))
		name = names_intern_bytes(names, out.text, out.length);
	return name;
}
