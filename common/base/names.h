/* Interned strings. Equal text has equal id, and id 0 is "". A zeroed table is empty. */
#pragma once
#include "common/base/idmap.h"
#include "common/base/memory.h"

typedef uint32_t name_id;

struct names {
	VEC(char *) texts; /* id - 1 to text; a text never moves */
	VEC(char *) chunks;
	char *spare;
	size_t spare_bytes;
	struct idmap by_hash;
};

/* The text ends at `length` or at its first NUL. It may hold any other byte, so escape it for output. */
name_id names_intern_bytes(struct names *names, const char *text, size_t length);
name_id names_intern(struct names *names, const char *text);

/* Gives the text the next id even if it has one, as a reader must to keep a file's numbering. */
name_id names_append(struct names *names, const char *text, size_t length);

static inline const char *names_text(const struct names *names, name_id id)
{
	return id == 0 ? "" : names->texts.items[id - 1];
}

/* One more than the highest id. */
static inline size_t names_count(const struct names *names)
{
	return names->texts.count + 1;
}

void names_destroy(struct names *names);
