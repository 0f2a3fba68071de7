/* The tunables of a profile's selected processes, with processes that agree counted together. */
#pragma once
#include "analyzer/read/profile.h"

struct tunable_row {
	const char *name; /* ends at name_length */
	const char *text; /* the value if it is not a number, else NULL */
	const char *source;
	const char *warning; /* "" if there is none */
	int name_length;
	uint64_t value;
	uint32_t process_count, first_process;
};

/* The texts belong to the profile. Free the rows with vec_free(). */
typedef VEC(struct tunable_row) tunable_rows;

/* The last state of each process, with entries that only carry a warning. By name, then by value. */
tunable_rows tunable_rows_of(const struct profile *profile);

/* malloc's come first, in the order of their table. */
int tunable_rows_compare_names(const struct tunable_row *left, const struct tunable_row *right);

/* For adding traces up: copies the tunables of `from`, whose processes begin at `first_process` in `into`. */
void tunables_append(struct catalog *into, const struct catalog *from, uint32_t first_process);
