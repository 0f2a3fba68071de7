/* Every program's command line, from tables: -l, -l 0, -l0, -ql, --print-leaks=no, unique prefixes and `--`. */
#pragma once
#include <stdio.h>

#include "common/base/error.h"

/* How a flag's value is read into its field. */
struct flag_type {
	enum {
		VALUE_NONE,
		VALUE_REQUIRED,
		VALUE_OPTIONAL,
		VALUE_ATTACHED,  /* optional, and never the next word */
		VALUE_ENDS_FLAGS /* none, and the words after this one are left unread */
	} value;
	/* `text` is NULL if there is none. An optional value is taken from the next word only if this accepts it. */
	bool (*parse)(const char *text, void *field);
	const char *expected; /* completes "expected ..." */
};

extern const struct flag_type flag_switch;   /* bool, takes no value */
extern const struct flag_type flag_bool;     /* bool, from an optional 1|0|true|false|yes|no|on|off */
extern const struct flag_type flag_negated;  /* the same, stored inverted */
extern const struct flag_type flag_text;     /* const char * */
extern const struct flag_type flag_list;     /* word_list, repeatable */
extern const struct flag_type flag_count;    /* size_t, optional */
extern const struct flag_type flag_bytes;    /* uint64_t */
extern const struct flag_type flag_duration; /* uint64_t, milliseconds above 0 */

struct flag {
	const char *name;
	char letter; /* 0: none */
	const struct flag_type *type;
	size_t offset; /* of the field in the group's target */
	const char *value_name;
	const char *help; /* NULL: not listed */
};

struct flag_group {
	const char *title;
	const struct flag *flags;
	size_t count;
	void *target;
};

/* A word that is not a flag is the value of the flag named `positional`. */
bool flags_parse(const struct flag_group *groups, size_t group_count, const char *positional, int argc, char **argv,
                 struct xt_error *err);

/* For a command line that ends in another program's: returns the words from the first that is no flag, or NULL. */
char **flags_parse_leading(const struct flag_group *groups, size_t group_count, char **argv, struct xt_error *err);

void flags_print_help(FILE *out, const struct flag_group *groups, size_t group_count);
