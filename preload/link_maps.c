/*
 * From 2.35 on, glibc's _dl_find_object answers which module holds an address. Before that only dl_iterate_phdr does,
 * under a lock that the loader holds while it calls free. So there the list is walked here. That takes members of
 * struct link_map that <link.h> leaves out; they are found by their values in the executable's map.
 */
#include "preload/link_maps.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

#include "preload/elf_image.h"

enum {
	SEARCHED_MAP_BYTES = 1024, /* a link map is larger than this, and has the wanted members before it */
	MAX_SPINS_FOR_WALKERS = 1 << 22,
};

static struct {
	_Atomic bool is_known;
	size_t segments_at, segment_count_at, bounds_at; /* offsets in a link map; 0 if not found */
	int (*find_object)(void *address, struct found_object *found);
} layout;

static struct {
	const struct link_map *map;
	struct segments segments;
} unlisted;

const struct link_map *_Atomic link_map_being_loaded;

static _Atomic uint32_t walkers, loader_frees;

static size_t offset_of_value(const struct link_map *map, size_t from, const void *value, size_t size)
{
	for (size_t at = from; at + size <= SEARCHED_MAP_BYTES; at += sizeof(uintptr_t))
		if (memcmp((const char *)map + at, value, size) == 0)
			return at;
	return 0;
}

static const void *member(const struct link_map *map, size_t offset)
{
	return (const char *)map + offset;
}

static struct segments segments_of(const struct link_map *map)
{
	if (map == unlisted.map)
		return unlisted.segments;
	return (struct segments){ *(const ElfW(Phdr) *const *)member(map, layout.segments_at),
		                  *(const ElfW(Half) *)member(map, layout.segment_count_at) };
}

static void find_members(const struct link_map *executable)
{
	const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
	ElfW(Half) count = getauxval(AT_PHNUM);
	uintptr_t end = 0;

	for (size_t i = 0; i < count; i++)
		if (segments[i].p_type == PT_LOAD)
			end = MAX(end, executable->l_addr + segments[i].p_vaddr + segments[i].p_memsz);
	layout.segments_at = offset_of_value(executable, sizeof(*executable), &segments, sizeof(uintptr_t));
	/* The entry point lies between the two, and its low bits could pass for the count. */
	layout.segment_count_at =
		offset_of_value(executable, layout.segments_at + 2 * sizeof(uintptr_t), &count, sizeof(count));
	layout.bounds_at = offset_of_value(executable, layout.segment_count_at, &end, sizeof(end)) - sizeof(end);
}

/* The modules up to libc came with the program, and so stay. */
static void find_glibcs_function(const struct link_map *map)
{
	for (struct elf_image image; map; map = map->l_next) {
		if (!elf_image_open_with(&image, map, segments_of(map)) ||
		    !elf_image_find(&image, "gnu_get_libc_version"))
			continue;

		const ElfW(Sym) *symbol = elf_image_find(&image, "_dl_find_object");

		layout.find_object = symbol ? (__typeof__(layout.find_object))(map->l_addr + symbol->st_value) : NULL;
		return;
	}
}

/* The first call comes while the shim starts, on one thread. */
static void learn_layout(void)
{
	if (likely(layout.is_known))
		return;
	find_members(_r_debug.r_map);
	find_glibcs_function(_r_debug.r_map);
	layout.is_known = true;
}

struct segments link_map_segments(const struct link_map *map)
{
	learn_layout();
	return segments_of(map);
}

/* Other things can be mapped in the gaps between the segments of the executable and of the loader. */
static bool has_segment_at(const struct link_map *map, uintptr_t address)
{
	struct segments all = segments_of(map);

	for (const ElfW(Phdr) *segment = all.first; segment < all.first + all.count; segment++)
		if (segment->p_type == PT_LOAD && address - (map->l_addr + segment->p_vaddr) < segment->p_memsz)
			return true;
	return false;
}

/* False if a map may have been freed meanwhile. Only maps are read: another module's pages can vanish at any time. */
static bool walk(uintptr_t address, const struct link_map **holder)
{
	uint32_t frees = loader_frees;

	for (const struct link_map *map = _r_debug.r_map; map;) {
		const volatile uintptr_t *bounds = member(map, layout.bounds_at);
		bool may_hold = address >= bounds[0] && address < bounds[1];
		const struct link_map *next = __atomic_load_n(&map->l_next, __ATOMIC_RELAXED);

		/* acquire: what was read is checked against the count in link_maps_before_loader_free(). */
		atomic_thread_fence(memory_order_acquire);
		if (loader_frees != frees)
			return false;
		if (may_hold && has_segment_at(map, address)) {
			*holder = map;
			break;
		}
		map = next;
	}
	return true;
}

void link_maps_add_unlisted(const struct link_map *map, struct segments segments)
{
	unlisted.segments = segments;
	unlisted.map = map;
}

const struct link_map *link_map_at(uintptr_t address)
{
	struct found_object found[4] = { { 0 } }; /* with room for the rest of glibc's struct */

	learn_layout();
	if (unlisted.map && has_segment_at(unlisted.map, address))
		return unlisted.map;
	if (layout.find_object)
		return layout.find_object((void *)address, found) == 0 ? found->map : NULL;
	walkers++;
	while (!walk(address, &found->map))
		continue;
	walkers--;
	return found->map;
}

struct code_range link_map_constant_segment_at(uintptr_t address)
{
	const struct link_map *map = link_map_at(address);
	struct segments all = map ? segments_of(map) : (struct segments){ 0 };

	for (size_t i = 0; i < all.count; i++) {
		struct code_range range = { map->l_addr + all.first[i].p_vaddr, all.first[i].p_memsz };

		if (all.first[i].p_type == PT_LOAD && (all.first[i].p_flags & (PF_R | PF_W)) == PF_R &&
		    code_range_holds(range, address))
			return range;
	}
	return (struct code_range){ 0 };
}

const uint8_t *link_map_unwind_table_at(uintptr_t address)
{
	const struct link_map *map = link_map_at(address);
	struct segments all = map ? segments_of(map) : (struct segments){ 0 };

	for (size_t i = 0; i < all.count; i++)
		if (all.first[i].p_type == PT_GNU_EH_FRAME)
			return (const uint8_t *)(map->l_addr + all.first[i].p_vaddr);
	return NULL;
}

/*
 * A walker takes microseconds, so the wait ends early unless that thread is stopped or gone. One that goes on later
 * reads one freed map at most, sees the count, and starts again.
 */
void link_maps_before_loader_free(void)
{
	static _Atomic uint32_t stuck_walkers;

	loader_frees++;
	/* release: pairs with the fence in walk(), which must not see the freed map change before the count. */
	atomic_thread_fence(memory_order_release);
	for (int spins = 0; walkers > stuck_walkers && spins < MAX_SPINS_FOR_WALKERS; spins++)
		continue;
	stuck_walkers = walkers;
}
