/* The names of the functions that DIEs describe. A zeroed namer is ready for use with one file. */
#pragma once
#include "common/base/names.h"
#include "symbols/dwarf/dwarf_file.h"

typedef VEC(Dwarf_Off) offset_list;

struct namer {
	struct names qualified;
	/* A DIE does not point to its parent. So the way down from the root is sought, and remembered for the next. */
	VEC(offset_list) children;
	struct idmap children_by_die;
	bool lost_name; /* some function has a name, or refers to one, that could not be read */
};

/*
 * The mangled name if there is one. Otherwise the plain name, under its namespaces, types and outer functions. NULL if
 * it has neither. The text lasts as long as the namer and the file.
 */
const char *name_function(struct namer *namer, struct dwarf_file *file, Dwarf_Die function);

void namer_destroy(struct namer *namer);
