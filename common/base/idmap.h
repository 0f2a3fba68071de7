/* A hash map from 64-bit keys to non-zero 32-bit ids. A zeroed map is empty. Entries are never removed. */
#pragma once
#include "common/protocol/base.h"

struct idmap_entry {
	uint64_t key;
	uint32_t id; /* 0: the slot is empty */
} __attribute__((packed, aligned(4)));

struct idmap {
	struct idmap_entry *entries;
	size_t count, capacity;
};

static inline size_t idmap_home(const struct idmap *map, uint64_t key)
{
	return (unsigned __int128)(key * 0x9e3779b97f4a7c15u) * map->capacity >> 64;
}

static inline size_t idmap_next(const struct idmap *map, size_t slot)
{
	return likely(slot + 1 < map->capacity) ? slot + 1 : 0;
}

/* Returns 0 if the key is absent. */
static inline uint32_t idmap_get(const struct idmap *map, uint64_t key)
{
	if (!map->entries)
		return 0;
	for (size_t slot = idmap_home(map, key);; slot = idmap_next(map, slot))
		if (map->entries[slot].key == key || map->entries[slot].id == 0)
			return map->entries[slot].id;
}

static inline void idmap_prefetch(const struct idmap *map, uint64_t key)
{
	if (map->entries)
		__builtin_prefetch(&map->entries[idmap_home(map, key)]);
}

/* Makes room for this many entries in all. */
void idmap_reserve(struct idmap *map, size_t count);

/* Adds the key or replaces its id. */
void idmap_put(struct idmap *map, uint64_t key, uint32_t id);

/* Numbers keys from 1, in the order in which they first come. */
static inline uint32_t idmap_number(struct idmap *map, uint64_t key)
{
	uint32_t id = idmap_get(map, key);

	if (id == 0)
		idmap_put(map, key, id = map->count + 1);
	return id;
}

/* For a VEC beside the map: the address of the key's item. A new key appends the last argument as its item. */
#define vec_item_for(vec, map, key, ...)                                                                               \
	({                                                                                                             \
		uint32_t number_ = idmap_get(map, key);                                                                \
                                                                                                                       \
		if (number_ == 0 || !(vec)->items) {                                                                   \
			vec_push(vec, __VA_ARGS__);                                                                    \
			idmap_put(map, key, number_ = (vec)->count);                                                   \
		}                                                                                                      \
		&(vec)->items[number_ - 1];                                                                            \
	})

/* For a map that was copied as a struct: gives it entries of its own. */
void idmap_unshare(struct idmap *map);

/* Empties the map. It keeps its memory, unless little of that was in use. */
void idmap_clear(struct idmap *map);

/* Leaves the map empty and usable. */
void idmap_destroy(struct idmap *map);
#define AUTO_IDMAP __attribute__((cleanup(idmap_destroy))) struct idmap
