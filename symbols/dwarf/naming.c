#include "symbols/dwarf/naming.h"

#include <dwarf.h>
#include <string.h>

#include "common/base/sorted.h"
#include "symbols/demangle.h"

enum { MOST_REFERENCES = 16, MOST_NESTING = 64 };

struct declaration {
	Dwarf_Die die;
	const char *name, *mangled_name;
};

/* An inlined copy points to the abstract function, and that to its declaration inside a type or a namespace. */
static struct declaration find_declaration(struct dwarf_file *file, Dwarf_Die die, bool mangled_will_do)
{
	struct declaration found = { .die = die };

	for (int hops = 0; hops < MOST_REFERENCES; hops++) {
		const char *linkage =
			die_string(&found.die, DW_AT_linkage_name) ?: die_string(&found.die, DW_AT_MIPS_linkage_name);

		if (mangled_will_do && linkage && is_mangled(linkage)) {
			found.mangled_name = linkage;
			break;
		}
		found.name = found.name ?: die_string(&found.die, DW_AT_name);
		if (!dwarf_file_follow(file, &found.die, DW_AT_abstract_origin) &&
		    !dwarf_file_follow(file, &found.die, DW_AT_specification))
			break;
	}
	return found;
}

static const offset_list *children_of(struct namer *namer, Dwarf_Die *parent)
{
	uint32_t id = idmap_get(&namer->children_by_die, (uintptr_t)parent->addr);

	if (id == 0) {
		offset_list children = { 0 };
		Dwarf_Die child;

		for (int status = dwarf_child(parent, &child); status == 0; status = dwarf_siblingof(&child, &child))
			vec_push(&children, dwarf_dieoffset(&child));
		vec_push(&namer->children, children);
		id = namer->children.count;
		idmap_put(&namer->children_by_die, (uintptr_t)parent->addr, id);
	}
	return &namer->children.items[id - 1];
}

/* Replaces a DIE by its parent. Fails at the top level of a unit. */
static bool go_to_parent(struct namer *namer, Dwarf_Die *die)
{
	Dwarf_Off target = dwarf_dieoffset(die);
	Dwarf_Die ancestor;

	if (!dwarf_diecu(die, &ancestor, NULL, NULL))
		return false;
	for (int depth = 0; depth < MOST_NESTING; depth++) {
		const offset_list *children = children_of(namer, &ancestor);
		size_t begun = vec_count_up_to(children, target);
		Dwarf_Off next = begun ? children->items[begun - 1] : 0;

		if (next == target) {
			*die = ancestor;
			return depth > 0;
		}
		if (next == 0 || !dwarf_offdie(dwarf_cu_getdwarf(die->cu), next, &ancestor))
			break;
	}
	return false;
}

/* What a scope adds to the name of something inside it, or NULL. */
static const char *label_of(struct declaration *scope, const char *inner)
{
	switch (dwarf_tag(&scope->die)) {
	case DW_TAG_namespace:
		return scope->name ?: "(anonymous namespace)";
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		if (scope->name && *scope->name != '<')
			return scope->name;
		return strncmp(inner, "operator()", strlen("operator()")) == 0 ? "{lambda}" : "{unnamed type}";
	case DW_TAG_enumeration_type:
	case DW_TAG_module:
	case DW_TAG_subprogram:
		return scope->name;
	default:
		return NULL;
	}
}

static bool is_written_in_c(Dwarf_Die *die)
{
	Dwarf_Die root;
	uint64_t language = dwarf_diecu(die, &root, NULL, NULL) ? die_number(&root, DW_AT_language) : 0;

	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11;
}

static const char *qualify(struct namer *namer, struct dwarf_file *file, struct declaration scope)
{
	const char *labels[MOST_NESTING] = { scope.name };
	size_t count = 1;
	AUTO_FREE buffer text = { 0 };

	for (int steps = 1; steps < MOST_NESTING && go_to_parent(namer, &scope.die); steps++) {
		scope = find_declaration(file, scope.die, false);
		labels[count] = label_of(&scope, labels[count - 1]);
		count += labels[count] != NULL;
	}
	while (count-- > 0) {
		buffer_bytes(&text, labels[count], strlen(labels[count]));
		buffer_bytes(&text, "::", count > 0 ? 2 : 0);
	}

	name_id id = names_intern_bytes(&namer->qualified, (const char *)text.items, text.count);

	return names_text(&namer->qualified, id);
}

const char *name_function(struct namer *namer, struct dwarf_file *file, Dwarf_Die function)
{
	struct declaration found = find_declaration(file, function, true);

	if (found.mangled_name)
		return found.mangled_name;
	if (!found.name)
		namer->lost_name |= dwarf_hasattr(&found.die, DW_AT_name) ||
		                    dwarf_hasattr(&found.die, DW_AT_abstract_origin) ||
		                    dwarf_hasattr(&found.die, DW_AT_specification);
	return !found.name || is_written_in_c(&found.die) ? found.name : qualify(namer, file, found);
}

void namer_destroy(struct namer *namer)
{
	vec_for(children, &namer->children)
		vec_free(children);
	vec_free(&namer->children);
	idmap_destroy(&namer->children_by_die);
	names_destroy(&namer->qualified);
}
