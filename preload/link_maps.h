/* The loader's list of modules, read without a lock or an allocation, on any supported glibc. */
#pragma once
#include <link.h>

#include "common/protocol/base.h"

struct segments {
	const ElfW(Phdr) *first;
	size_t count;
};

/* The start of glibc's struct dl_find_object, which older headers lack. */
struct found_object {
	uint64_t flags;
	uintptr_t start, end;
	const struct link_map *map;
	uintptr_t unwind_table;
};

/* One that is mapped, but that link_map_at() may not know yet. Only the thread that is loading it sets this. */
extern HIDDEN const struct link_map *_Atomic link_map_being_loaded;

struct segments link_map_segments(const struct link_map *map);

/* Makes known the one module that the loader does not list: the shim, after an attach. */
void link_maps_add_unlisted(const struct link_map *map, struct segments segments);

/* The module that holds an address, or NULL. The caller knows that it stays loaded: its code is running, say. */
const struct link_map *link_map_at(uintptr_t address);

struct code_range {
	uintptr_t start, size;
};

static inline bool code_range_holds(struct code_range range, uintptr_t address)
{
	return address - range.start < range.size;
}

/* The segment that holds an address, if it can be read and not written; a linker can make code execute-only. */
struct code_range link_map_constant_segment_at(uintptr_t address);

/* The .eh_frame_hdr of the module that holds an address, or NULL. */
const uint8_t *link_map_unwind_table_at(uintptr_t address);

/* The loader is about to free a block, which may be the link map of a module that it has taken off the list. */
void link_maps_before_loader_free(void);
