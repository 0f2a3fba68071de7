/*
 * A block of memory that holds debug sections, and ELF headers that show libdw parts of them. Each header starts a
 * whole ELF file, called a view, which runs to the end of the block. So views share their sections without a copy.
 */
#pragma once
#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

enum { IMAGE_VIEW_BYTES = 1024 }; /* the room that a view takes */

struct view {
	Elf *elf;
	Dwarf *dwarf;
};

/* A zeroed image has no room. */
struct image {
	uint8_t *memory;
	size_t size, room; /* it fills from the end, since a header must lie before its sections */
	VEC(struct view) views;
};

void image_create(struct image *image, size_t size);
void image_destroy(struct image *image);

/* These three need the room. The bytes that are taken are zero. */
uint8_t *image_take(struct image *image, size_t size);
struct cursor image_copy(struct image *image, struct cursor bytes);

/* The parts lie in the image, and are indexed by enum section_id. NULL if libdw refuses them. */
Dwarf *image_view(struct image *image, const struct cursor parts[DWARF_SECTION_COUNT]);
