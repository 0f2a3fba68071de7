#include "symbols/dwarf/scopes.h"

#include <dwarf.h>

/* Visits the DIEs under one in file order, each once: going back up to ask for a sibling would read them again. */
struct walk {
	Dwarf_Die die;
	const uint8_t *end;
	size_t depth;
};

static bool walk_on(struct walk *walk, bool descend)
{
	Dwarf_Die next;

	if (descend && dwarf_child(&walk->die, &next) == 0) {
		walk->die = next;
		walk->depth++;
		return true;
	}

	int status = walk->depth > 0 ? dwarf_siblingof(&walk->die, &next) : -1;

	if (status < 0 || !next.addr)
		return false;

	/* After a last child, libdw points to the zero that ends the list. */
	uint8_t *address = next.addr;

	for (; address < walk->end && *address == 0; address++)
		if (--walk->depth == 0)
			return false;
	walk->die = (Dwarf_Die){ .addr = address, .cu = walk->die.cu };
	return address < walk->end;
}

bool add_die_ranges(span_table *spans, Dwarf_Die *die, uint64_t base_address, uint64_t value)
{
	Dwarf_Addr base = 0, low, high;
	size_t before = spans->count;

	if (dwarf_hasattr(die, DW_AT_ranges)) {
		for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &low, &high)) > 0;) {
			uint64_t shift = base == 0 ? base_address : 0;

			spans_add(spans, low + shift, high + shift, value);
		}
	} else if (dwarf_hasattr(die, DW_AT_low_pc) && dwarf_lowpc(die, &low) == 0 && dwarf_highpc(die, &high) == 0) {
		spans_add(spans, low, high, value);
	}
	return spans->count > before;
}

static bool add_scope(struct scope_index *index, span_table *spans, Dwarf_Die *die, uint32_t caller)
{
	if (!add_die_ranges(spans, die, index->base_address, index->scopes.count))
		return false;
	vec_push(&index->scopes, (struct scope){ .die = *die, .caller = caller });
	return true;
}

/* Most functions lie at the top or in a namespace. GCC puts lambdas and local classes inside other functions. */
static void index_functions(struct scope_index *index)
{
	bool everywhere = ++index->progress == INDEXED_ALL_FUNCTIONS;
	struct walk walk = { .die = index->root, .end = index->end };
	size_t open_depth = 0; /* down to here, all that lies around the DIE is namespaces */

	for (bool descend = true; walk_on(&walk, descend);) {
		int tag = dwarf_tag(&walk.die);
		bool is_outer = walk.depth <= open_depth + 1;
		bool is_namespace = tag == DW_TAG_namespace || tag == DW_TAG_module;

		if (is_outer)
			open_depth = is_namespace ? walk.depth : walk.depth - 1;
		if (tag == DW_TAG_subprogram && is_outer != everywhere)
			add_scope(index, &index->functions, &walk.die, NO_SCOPE);
		descend = is_namespace || (everywhere && tag != DW_TAG_inlined_subroutine &&
		                           (tag != DW_TAG_subprogram || !dwarf_hasattr(&walk.die, DW_AT_declaration)));
	}
	spans_sort(&index->functions);
}

static void index_inlined(struct scope_index *index, uint32_t function)
{
	struct walk walk = { .die = index->scopes.items[function].die, .end = index->end };
	VEC(uint32_t) owners = { 0 }; /* by depth: the scope that the DIEs below belong to */
	span_table spans = { 0 };

	vec_push(&owners, function);
	for (bool descend = true; walk_on(&walk, descend);) {
		uint32_t owner = owners.items[walk.depth - 1];
		int tag = dwarf_tag(&walk.die);

		if (tag == DW_TAG_inlined_subroutine && add_scope(index, &spans, &walk.die, owner))
			owner = index->scopes.count - 1;
		descend = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		          tag == DW_TAG_catch_block;
		owners.count = walk.depth;
		vec_push(&owners, owner);
	}
	vec_free(&owners);
	spans_sort(&spans);
	vec_push(&index->inlined, spans);
	index->scopes.items[function].table = index->inlined.count;
}

uint32_t scope_index_find(struct scope_index *index, uint64_t address)
{
	const struct span *span;

	while (!(span = spans_find(&index->functions, address)) && index->progress != INDEXED_ALL_FUNCTIONS)
		index_functions(index);
	if (!span)
		return NO_SCOPE;

	uint32_t function = span->value;

	if (index->scopes.items[function].table == 0)
		index_inlined(index, function);
	span = spans_find(&index->inlined.items[index->scopes.items[function].table - 1], address);
	return span ? span->value : function;
}

void scope_index_destroy(struct scope_index *index)
{
	vec_for(spans, &index->inlined)
		vec_free(spans);
	vec_free(&index->inlined);
	vec_free(&index->functions);
	vec_free(&index->scopes);
}
