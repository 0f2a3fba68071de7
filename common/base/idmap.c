#include "common/base/idmap.h"

#include <string.h>

#include "common/base/memory.h"

static struct idmap_entry *find_slot(const struct idmap *map, uint64_t key)
{
	size_t slot = idmap_home(map, key);

	while (map->entries[slot].id != 0 && map->entries[slot].key != key)
		slot = idmap_next(map, slot);
	return &map->entries[slot];
}

/* A large map is fuller and grows in smaller steps, since its memory then counts for more than its probes. */
enum { LARGE_CAPACITY = 1 << 20 };

static bool has_room(size_t capacity, size_t count)
{
	return capacity < LARGE_CAPACITY ? count * 3 < capacity * 2 : count * 4 < capacity * 3;
}

/*
 * In place, so that a large map never needs its memory twice. Homes rise with the capacity, so from the top down nearly
 * every entry moves into the part that is done.
 */
static void spread_out(struct idmap *map, size_t old_capacity)
{
	AUTO_FREE VEC(struct idmap_entry) postponed = { 0 };

	for (size_t slot = old_capacity; slot-- > 0;) {
		struct idmap_entry entry = map->entries[slot];

		if (entry.id == 0)
			continue;

		size_t place = idmap_home(map, entry.key);

		map->entries[slot].id = 0;
		while (place >= slot && place < map->capacity && map->entries[place].id != 0)
			place++;
		if (place >= slot && place < map->capacity)
			map->entries[place] = entry;
		else
			vec_push(&postponed, entry);
	}
	vec_for(entry, &postponed)
		*find_slot(map, entry->key) = *entry;
}

void idmap_reserve(struct idmap *map, size_t count)
{
	size_t old_capacity = map->capacity;

	if (has_room(map->capacity, count))
		return;
	while (!has_room(map->capacity, count))
		map->capacity = map->capacity < LARGE_CAPACITY ? MAX(map->capacity * 2, 16) : map->capacity / 3 * 4;
	if (!map->entries) {
		map->entries = xcalloc(map->capacity, sizeof(*map->entries));
		return;
	}
	map->entries = xreallocarray(map->entries, map->capacity, sizeof(*map->entries));
	memset(map->entries + old_capacity, 0, (map->capacity - old_capacity) * sizeof(*map->entries));
	spread_out(map, old_capacity);
}

void idmap_put(struct idmap *map, uint64_t key, uint32_t id)
{
	if (unlikely(!has_room(map->capacity, map->count + 1)))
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
