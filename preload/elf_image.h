/* A loaded module as it lies in memory. Unlike dlsym and dl_iterate_phdr, this neither allocates nor locks. */
#pragma once
#include "preload/link_maps.h"

struct elf_image {
	const struct link_map *map;
	const ElfW(Phdr) *segments;
	size_t segment_count;
	uintptr_t start, end;
	ElfW(Sym) *symbols;
	const char *strings;
};

/* From glibc 2.35 on, false for a module that is still being loaded. */
bool elf_image_open(struct elf_image *image, const struct link_map *map);

/* The same, for a module that is known to be loaded. */
bool elf_image_open_with(struct elf_image *image, const struct link_map *map, struct segments segments);

/* The module that holds an address. */
bool elf_image_at(struct elf_image *image, const void *address);

const ElfW(Phdr) *elf_image_segment(const struct elf_image *image, uint32_t type);

/* The value of a dynamic entry, or 0. The second is for entries that hold an address. */
uintptr_t elf_image_number(const struct elf_image *image, int tag);
void *elf_image_table(const struct elf_image *image, int tag);

/* The symbol that the module defines under this name, in its default version if it has one; or NULL. */
ElfW(Sym) *elf_image_find(const struct elf_image *image, const char *name);

size_t elf_image_symbol_count(const struct elf_image *image);

/* Returns the build-id's length, 0 if there is none. */
size_t elf_image_build_id(const struct elf_image *image, const uint8_t **build_id);

/* Stores a word in the module, also in a read-only part. May set errno. */
bool elf_image_patch(const struct elf_image *image, uintptr_t *slot, uintptr_t value);
