/* Split DWARF: a unit whose DIEs lie in a .dwo file, or with those of others in a .dwp package. */
#pragma once
#include "symbols/dwarf/image.h"
#include "symbols/locate.h"

struct split_unit {
	struct image image;
	Dwarf_Die root;
	const uint8_t *end;

	struct elf_file *own_file;
	struct section parts[LIBDW_SECTION_COUNT];
};

/* What the split units of a module have in common. Set the first two fields and zero the rest. */
struct split_source {
	const struct module_origin *origin;
	struct elf_file *skeletons;

	struct elf_file *package;
	bool sought_package, noted_absence;
};

/* Gives NULL if the unit is not a skeleton, or its other half is not found. */
struct split_unit *split_unit_open(struct split_source *source, Dwarf_Die *skeleton);

/* Accepts NULL. */
void split_unit_close(struct split_unit *unit);

void split_source_destroy(struct split_source *source);
