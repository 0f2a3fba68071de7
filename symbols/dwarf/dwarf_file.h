/*
 * The DWARF of one file, as libdw reads it. Given a compressed file, libdw would inflate every debug section at once.
 * So it gets a view of the units that are inflated so far, and a longer one when more are needed. Earlier views stay
 * open, and so do their DIEs. Every way into another unit goes through here.
 */
#pragma once
#include "symbols/dwarf/image.h"

/* One that has only `dwarf` set borrows that, and needs no closing. */
struct dwarf_file {
	Dwarf *dwarf;              /* the longest view */
	struct dwarf_file *shared; /* the dwz file, or NULL */
	struct section sections[DWARF_SECTION_COUNT];

	struct dwarf_image image; /* zeroed if libdw reads the file itself */
	uint64_t reached;         /* where the units in the longest view end */
};

/* Borrows the others. `shared` may be NULL. Close it even if this fails. */
bool dwarf_file_open(struct dwarf_file *file, struct elf_file *elf, struct dwarf_file *shared);
void dwarf_file_close(struct dwarf_file *file);

/* Gives the root of the unit at `offset`, and the offset of the next. */
bool dwarf_file_unit(struct dwarf_file *file, uint64_t offset, Dwarf_Die *root, uint64_t *next);

/* Replaces a DIE by the one that an attribute of it refers to. */
bool dwarf_file_follow(struct dwarf_file *file, Dwarf_Die *die, unsigned attribute);

/* What follows the initial length at `offset`, inflated as needed. */
struct cursor section_contribution(struct section *section, uint64_t offset, size_t *offset_size);

/* The DIE's own attributes. They give NULL and 0 for one that is absent. */
const char *die_string(Dwarf_Die *die, unsigned attribute);
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
