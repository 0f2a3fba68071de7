/* The functions that ELF symbol tables list, sorted by address. A zeroed table is empty. */
#pragma once
#include "symbols/elf_file.h"
#include "symbols/spans.h"

struct listed_function {
	const char *name; /* borrowed; mangled, perhaps with a version */
	bool is_local;
};

struct function_table {
	VEC(struct listed_function) functions;
	bool lists_variables; /* in place of functions */
	span_table spans;     /* sort them after the last addition */
};

void function_table_add(struct function_table *table, uint64_t address, uint64_t size, const char *name, bool is_local);

/* Adds SECTION_SYMTAB or SECTION_DYNSYM, if the file has it. The file must outlive the table. */
void function_table_read(struct function_table *table, struct elf_file *file, enum section_id id);

/*
 * The best known name of the function that holds the address, or NULL. Where the linker has folded several into
 * one, `described` (which may be NULL) picks the one that the debug information is about.
 */
const char *function_table_find(const struct function_table *table, uint64_t address, const char *described);

/* Adds the other functions that the linker folded into `name`, which holds the address. Mere aliases are left out. */
void function_table_list_twins(const struct function_table *table, uint64_t address, const char *name,
                               word_list *twins);

void function_table_destroy(struct function_table *table);
