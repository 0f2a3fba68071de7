/*
 * A unit's line table. libdw would store and sort every row, and mix in the rows of code that the linker discarded.
 * This keeps a bookmark every few dozen rows, and runs the line program from there. A zeroed table is empty.
 */
#pragma once
#include "symbols/dwarf/source_files.h"
#include "symbols/spans.h"

struct line_row {
	const uint8_t *next; /* the instruction after the one that made this row */
	uint64_t address;
	uint32_t file, line;
};

struct line_table {
	struct source_files sources;

	const uint8_t *operand_counts, *end;
	uint8_t instruction_bytes, line_range, opcode_base;
	int8_t line_base;
	VEC(struct line_row) bookmarks;
	span_table spans;
};

/* `offset` is the unit's DW_AT_stmt_list. The file must outlive the table. Returns whether all of it was read. */
bool line_table_read(struct line_table *table, struct dwarf_file *file, uint64_t offset, const char *build_folder);

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *found);

void line_table_destroy(struct line_table *table);
