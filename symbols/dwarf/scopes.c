#include "symbols/dwarf/scopes.h"

#include <dwarf.h>

/* Visits the DIEs under one in file order. */
struct walk {
	Dwarf_Die die;
	Dwarf_Off unit_end;
	VEC(Dwarf_Die) parents;
	bool failed;
};

/*
 * As dwarf_siblingof() on the parent, which would read all the children again where there is no DW_AT_sibling, as in
 * Rust and clang's output. `next` has the address of the entry after the last child, which should be the null one.
 */
static int leave_children(struct walk *walk, Dwarf_Die *next)
{
	uint8_t *entry = next->addr;

	walk->die = walk->parents.items[--walk->parents.count];
	if (walk->parents.count == 0)
		return 1;
	if (!entry || *entry++ != 0)
		return dwarf_siblingof(&walk->die, next);

	Dwarf_Off offset = dwarf_dieoffset(&walk->die) + (entry - (uint8_t *)walk->die.addr);

	if (offset >= walk->unit_end)
		return dwarf_siblingof(&walk->die, next);
	if (*entry != 0)
		return dwarf_offdie(dwarf_cu_getdwarf(walk->die.cu), offset, next) ? 0 : -1;
	next->addr = entry;
	return 1;
}

static bool walk_on(struct walk *walk, bool descend)
{
	Dwarf_Die next;
	int status = descend ? dwarf_child(&walk->die, &next) : 1;

	if (status == 0)
		vec_push(&walk->parents, walk->die);
	else if (status > 0 && walk->parents.count > 0)
		status = dwarf_siblingof(&walk->die, &next);
	while (status > 0 && walk->parents.count > 0)
		status = leave_children(walk, &next);
	if (status == 0)
		walk->die = next;
	walk->failed = status < 0;
	return status == 0;
}

static void end_walk(struct scope_index *index, struct walk *walk)
{
	index->is_damaged |= walk->failed;
	vec_free(&walk->parents);
}

bool add_die_ranges(span_table *spans, Dwarf_Die *die, uint64_t base_address, uint64_t value)
{
	Dwarf_Addr base = 0, low, high;
	ptrdiff_t next = 0;

	if (dwarf_hasattr(die, DW_AT_ranges)) {
		while ((next = dwarf_ranges(die, next, &base, &low, &high)) > 0) {
			uint64_t shift = base == 0 ? base_address : 0;

			spans_add(spans, low + shift, high + shift, value);
		}
	} else if (dwarf_hasattr(die, DW_AT_high_pc)) {
		if (dwarf_lowpc(die, &low) != 0 || dwarf_highpc(die, &high) != 0)
			return false;
		spans_add(spans, low, high, value);
	}
	return next == 0;
}

static bool add_scope(struct scope_index *index, span_table *spans, Dwarf_Die *die, uint32_t caller)
{
	size_t before = spans->count;

	index->is_damaged |= !add_die_ranges(spans, die, index->base_address, index->scopes.count);
	if (spans->count == before)
		return false;
	vec_push(&index->scopes, (struct scope){ .die = *die, .caller = caller });
	return true;
}

/* Most functions lie at the top or in a namespace. GCC puts lambdas and local classes inside other functions. */
static void index_functions(struct scope_index *index)
{
	bool everywhere = ++index->progress == INDEXED_ALL_FUNCTIONS;
	struct walk walk = { .die = index->root, .unit_end = index->unit_end };
	size_t open_depth = 0; /* down to here, all that lies around the DIE is namespaces */

	for (bool descend = true; walk_on(&walk, descend);) {
		size_t depth = walk.parents.count;
		int tag = dwarf_tag(&walk.die);
		bool is_outer = depth <= open_depth + 1;
		bool is_namespace = tag == DW_TAG_namespace || tag == DW_TAG_module;

		if (is_outer)
			open_depth = is_namespace ? depth : depth - 1;
		if (tag == DW_TAG_subprogram && is_outer != everywhere)
			add_scope(index, &index->functions, &walk.die, NO_SCOPE);
		descend = is_namespace || (everywhere && tag != DW_TAG_inlined_subroutine &&
		                           (tag != DW_TAG_subprogram || !dwarf_hasattr(&walk.die, DW_AT_declaration)));
	}
	end_walk(index, &walk);
	spans_sort(&index->functions);
}

static void index_inlined(struct scope_index *index, uint32_t function)
{
	struct walk walk = { .die = index->scopes.items[function].die, .unit_end = index->unit_end };
	AUTO_FREE VEC(uint32_t) owners = { 0 }; /* by depth: the scope that the DIEs below belong to */
	span_table spans = { 0 };

	vec_push(&owners, function);
	for (bool descend = true; walk_on(&walk, descend);) {
		size_t depth = walk.parents.count;
		uint32_t owner = owners.items[depth - 1];
		int tag = dwarf_tag(&walk.die);

		if (tag == DW_TAG_inlined_subroutine && add_scope(index, &spans, &walk.die, owner))
			owner = index->scopes.count - 1;
		descend = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
		          tag == DW_TAG_catch_block;
		owners.count = depth;
		vec_push(&owners, owner);
	}
	end_walk(index, &walk);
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
