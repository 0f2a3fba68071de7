/* A loaded module as it lies in memory. Unlike dlsym and dl_iterate_phdr, this neither allocates nor locks. */
#pragma once
#include "common/protocol/elf_object.h"
#include "preload/link_maps.h"

struct elf_image {
	const struct link_map *map;
	struct elf_object elf;
};

/* From glibc 2.35 on, false for a module that is still being loaded. */
bool elf_image_open(struct elf_image *image, const struct link_map *map);

/* The same, for a module that is known to be loaded. */
bool elf_image_open_with(struct elf_image *image, const struct link_map *map, struct segments segments);

/* Makes opening quick for a module that is never unloaded. Only the thread that starts the shim may call it. */
void elf_image_keep(const struct link_map *map);

/* The module that holds an address. */
bool elf_image_at(struct elf_image *image, const void *address);

/* The symbol that the module defines under this name, or NULL. */
static inline ElfW(Sym) *elf_image_find(const struct elf_image *image, const char *name)
{
	return (ElfW(Sym) *)(uintptr_t)elf_object_find_symbol(&image->elf, name);
}

/* Where that symbol is, or NULL. */
static inline void *elf_image_address(const struct elf_image *image, const char *name)
{
	const ElfW(Sym) *symbol = elf_image_find(image, name);

	return symbol ? (void *)(image->map->l_addr + symbol->st_value) : NULL;
}

/* Stores a word in the module, also in a read-only part. May set errno. */
bool elf_image_patch(const struct elf_image *image, uintptr_t *slot, uintptr_t value);
