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
struct dwarf_image {
	uint8_t *memory;
	size_t size, room; /* it fills from the end, since a header must lie before its sections */
	VEC(struct view) views;
};

void dwarf_image_create(struct dwarf_image *image, size_t size);
void dwarf_image_destroy(struct dwarf_image *image);

/* For these three, the caller makes sure that there is room. Newly taken bytes are zero. */
uint8_t *dwarf_image_take(struct dwarf_image *image, size_t size);
struct cursor dwarf_image_copy(struct dwarf_image *image, struct cursor bytes);

/* The parts lie in the image, and are indexed by enum section_id. NULL if libdw refuses them. */
Dwarf *dwarf_image_view(struct dwarf_image *image, const struct cursor parts[DWARF_SECTION_COUNT]);
