/* Split DWARF: a unit whose DIEs lie in a .dwo file, or with those of others in a .dwp package. */
#pragma once
#include "symbols/dwarf/dwarf_file.h"
#include "symbols/locate.h"

struct split_unit {
	struct dwarf_file file; /* its `dwarf` is NULL if there is no such unit */
	Dwarf_Die root;
	uint64_t end;
};

/* What the split units of a module have in common. Set the first two fields and zero the rest. */
struct split_source {
	const struct module_origin *origin;
	struct dwarf_file *skeletons;

	struct elf_file *package;
	bool sought_package, noted_absence;

	VEC(struct dwarf_image) images;
	struct cursor common[DWARF_SECTION_COUNT]; /* the last image's copies of the sections that units share */
};

/* Finds the other half of a unit, if it is a skeleton. That lasts as long as the source. */
struct split_unit split_unit_open(struct split_source *source, Dwarf_Die *skeleton);

void split_source_destroy(struct split_source *source);
