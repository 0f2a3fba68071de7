/* The functions of one unit, and those inlined into them. A function is indexed when an address first falls in it. */
#pragma once
#include "symbols/dwarf/dwarf_file.h"
#include "symbols/spans.h"

#define NO_SCOPE UINT32_MAX

struct scope {
	Dwarf_Die die;
	uint32_t caller; /* the scope that this one is inlined into, or NO_SCOPE */
	uint32_t table;  /* of a real function: one more than its index in `inlined`, or 0 before it is indexed */

	/* Left for the user of the index to fill in. */
	bool is_described;
	uint32_t call_line;
	const char *name, *call_file;
};

/* Set the first three fields and zero the rest. */
struct scope_index {
	Dwarf_Die root;
	Dwarf_Off unit_end;
	uint64_t base_address; /* of a split unit, which only its skeleton states */

	bool is_damaged; /* libdw could not read some DIE or its ranges */
	enum { INDEXED_NOTHING, INDEXED_OUTER_FUNCTIONS, INDEXED_ALL_FUNCTIONS } progress;
	VEC(struct scope) scopes;
	span_table functions;
	VEC(span_table) inlined;
};

/* The innermost scope at the address, or NO_SCOPE. */
uint32_t scope_index_find(struct scope_index *index, uint64_t address);

void scope_index_destroy(struct scope_index *index);

/* Adds the code that a DIE covers, and returns whether libdw could read that. */
bool add_die_ranges(span_table *spans, Dwarf_Die *die, uint64_t base_address, uint64_t value);
