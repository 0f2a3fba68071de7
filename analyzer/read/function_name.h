/* Takes demangled C++ and Rust names apart. Any text is accepted, however unbalanced. */
#pragma once
#include "common/protocol/affix.h"
#include "common/protocol/base.h"

enum name_parts {
	NAME_TEMPLATES = 1, /* what is inside <...> */
	NAME_SIGNATURE = 2, /* return type, parameters, qualifiers, and suffixes such as ".isra.0" or Rust's hash */
};

/* A copy with only the optional parts in `keep`. The caller frees it. */
char *function_name_reduce(const char *name, unsigned keep);

/* Where the qualified name begins, after any return type. */
const char *function_name_start(const char *name);

/* What follows the last "::" that is outside all brackets. */
const char *function_name_last_part(const char *name);

/* Whether parameters follow the last part, as they do in a demangled C++ name. */
bool function_name_has_parameters(const char *name);

/* A copy of at most `bytes`, which is 16 or more. Traits go first, then inner scopes. The caller frees it. */
char *function_name_fit(const char *name, size_t bytes);
