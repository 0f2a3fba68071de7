#include "common/base/names.h"

#include <assert.h>
#include <string.h>

enum { CHUNK_BYTES = 64 << 10 };

static char *store(struct names *names, const char *text, size_t length)
{
	if (length >= names->spare_bytes) {
		names->spare_bytes = MAX(length + 1, CHUNK_BYTES);
		names->spare = xreallocarray(NULL, names->spare_bytes, 1);
		vec_push(&names->chunks, names->spare);
	}

	char *copy = memcpy(names->spare, text, length);

	copy[length] = '\0';
	names->spare += length + 1;
	names->spare_bytes -= length + 1;
	return copy;
}

/* Returns the text's id, or 0 and the key that it would take. Texts whose hashes collide take the following keys. */
static name_id find(const struct names *names, const char *text, size_t length, uint64_t *key)
{
	name_id id;

	for (*key = hash_bytes(0, text, length); (id = idmap_get(&names->by_hash, *key)) != 0; ++*key) {
		const char *known = names_text(names, id);

		if (strncmp(known, text, length) == 0 && known[length] == '\0')
			break;
	}
	return id;
}

name_id names_append(struct names *names, const char *text, size_t length)
{
	uint64_t key;

	assert(names->texts.count < UINT32_MAX);
	vec_push(&names->texts, store(names, text, length));
	if (find(names, text, length, &key) == 0)
		idmap_put(&names->by_hash, key, names->texts.count);
	return names->texts.count;
}

name_id names_intern_bytes(struct names *names, const char *text, size_t length)
{
	length = length ? strnlen(text, length) : 0;
	if (length == 0)
		return 0;

	uint64_t key;
	name_id id = find(names, text, length, &key);

	return id != 0 ? id : names_append(names, text, length);
}

name_id names_intern(struct names *names, const char *text)
{
	return names_intern_bytes(names, text, strlen(text));
}

void names_destroy(struct names *names)
{
	vec_for(chunk, &names->chunks)
		free(*chunk);
	vec_free(&names->chunks);
	vec_free(&names->texts);
	idmap_destroy(&names->by_hash);
	*names = (struct names){ 0 };
}
