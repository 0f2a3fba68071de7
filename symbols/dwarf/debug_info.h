/* What DWARF says about an address. A unit is read only when an address falls in it. */
#pragma once
#include "common/protocol/limits.h"
#include "symbols/locate.h"

/* NULL and 0 stand for unknown. The function's name may be mangled. */
struct place {
	const char *function, *file;
	uint32_t line;
};

struct debug_info;

/* Borrows both. Gives NULL if the file has no DWARF that can be read. */
struct debug_info *debug_info_open(const struct module_origin *origin, struct elf_file *file);

/* Fills in the innermost inlined function first, and returns the count. The texts last until debug_info_close(). */
size_t debug_info_find(struct debug_info *info, uint64_t address, struct place places[LIMIT_INLINED_FRAMES]);

/* Accepts NULL. */
void debug_info_close(struct debug_info *info);
