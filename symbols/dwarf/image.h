/*
 * libdw over sections of our choosing. Given a file, libdw would inflate every debug section at once, and open the
 * files that it refers to without our checks. So it gets an ELF image that holds just the sections that we need, and
 * every way into a unit goes through here, to inflate that far first.
 */
#pragma once
#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

struct image {
	Dwarf *dwarf;
	struct image *shared; /* the dwz file, or NULL */

	Elf *elf;
	buffer section_names;
	struct section *info, *abbrev;
	uint64_t reached; /* the units before this offset are ready */
};

/* Borrows the sections, which are indexed by enum section_id. Close it even if this fails. */
bool image_open(struct image *image, struct section *const sections[LIBDW_SECTION_COUNT]);
bool image_open_file(struct image *image, struct elf_file *file);
void image_close(struct image *image);

/* Gives the root of the unit at `offset`, and the offset of the next. */
bool image_unit(struct image *image, uint64_t offset, Dwarf_Die *root, uint64_t *next);

/* Replaces a DIE by the one that an attribute of it refers to. */
bool image_follow(struct image *image, Dwarf_Die *die, unsigned attribute);

/* What follows the initial length at `offset`, inflated as needed. */
struct cursor section_contribution(struct section *section, uint64_t offset, size_t *offset_size);

/* The DIE's own attributes. They give NULL and 0 for one that is absent. */
const char *die_string(Dwarf_Die *die, unsigned attribute);
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
