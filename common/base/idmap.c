#include "common/base/idmap.h"

#include <string.h>

#include "common/base/memory.h"

static struct idmap_entry *find_slot(const struct idmap *map, uint64_t key)
{
	size_t slot = idmap_home(map, key);

	while (map->entries[slot].id != 0 && map->entries[slot].key != key)
		slot = (slot + 1) & (map->capacity - 1);
	return &map->entries[slot];
}

void idmap_reserve(struct idmap *map, size_t count)
{
	struct idmap old = *map;

	if (count * 3 < map->capacity * 2)
		return;
	while (count * 3 >= map->capacity * 2)
		map->capacity = MAX(map->capacity * 2, 16);
	map->shift = 64 - __builtin_ctzll(map->capacity);
	map->entries = xcalloc(map->capacity, sizeof(*map->entries));
	for (size_t slot = 0; slot < old.capacity; slot++)
		if (old.entries[slot].id != 0)
			*find_slot(map, old.entries[slot].key) = old.entries[slot];
	free(old.entries);
}

void idmap_put(struct idmap *map, uint64_t key, uint32_t id)
{
	idmap_reserve(map, map->count + 1);

	struct idmap_entry *entry = find_slot(map, key);

	map->count += entry->id == 0;
	*entry = (struct idmap_entry){ key, id };
}

void idmap_unshare(struct idmap *map)
{
	map->entries = xduplicate(map->entries, map->capacity, sizeof(*map->entries));
}

void idmap_clear(struct idmap *map)
{
	enum { SMALL_CAPACITY = 4096, SPARSE_FACTOR = 32 };

	if (map->capacity > SMALL_CAPACITY + SPARSE_FACTOR * map->count)
		idmap_destroy(map);
	if (map->count > 0)
		memset(map->entries, 0, map->capacity * sizeof(*map->entries));
	map->count = 0;
}

void idmap_destroy(struct idmap *map)
{
	free(map->entries);
	*map = (struct idmap){ 0 };
}
