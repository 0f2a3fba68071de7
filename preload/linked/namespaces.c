#include "preload/linked/namespaces.h"

#include <dlfcn.h>

#include "preload/linkage.h"
#include "preload/producer.h"
#include "preload/session.h"
#include "preload/system.h"

enum { MIN_LINK_MAP_BYTES = 1000, MAX_LINK_MAP_BYTES = 8192 };

/* It jumps to the real one, which looks at its caller for the paths to search. */
HOOK(HOOK_PROCESS, void *, dlmopen, Lmid_t space, const char *file, int flags)
{
	session_start();
	/* Before glibc 2.34 this is in libdl, which may be loaded late. */
	if (!next_dlmopen)
		next_dlmopen = linkage_find("dlmopen");
	if (space != LM_ID_BASE) {
		linkage.has_namespaces = true;
		session_check();
	}
	return next_dlmopen ? next_dlmopen(space, file, flags) : NULL;
}

/* The member that follows those in <link.h> points to the map itself. */
static bool is_link_map(const struct link_map *block)
{
	return *(const struct link_map *const *)(block + 1) == block;
}

/* The loader lists a module when it has mapped it, and allocates again before it runs any of its code. */
static void look_at_newest(struct caller caller)
{
	const struct link_map *map = this_thread.newest_link_map;
	struct elf_image image;
	KEEP_ERRNO;

	if (is_link_map(map) && !map->l_prev && !map->l_next)
		return;
	this_thread.newest_link_map = NULL;
	if (!is_link_map(map) || !elf_image_open_with(&image, map, link_map_segments(map)) ||
	    !elf_image_find(&image, "malloc"))
		return;
	link_map_being_loaded = map;
	producer_announce_module(caller, map, true);
	link_map_being_loaded = NULL;
}

void namespaces_after_allocation(const void *block, uint64_t size, struct caller caller)
{
	if (this_thread.newest_link_map)
		look_at_newest(caller);
	if (block && size >= MIN_LINK_MAP_BYTES && size <= MAX_LINK_MAP_BYTES)
		this_thread.newest_link_map = block;
}

void namespaces_before_free(const void *block)
{
	if (this_thread.newest_link_map == block)
		this_thread.newest_link_map = NULL;
}
