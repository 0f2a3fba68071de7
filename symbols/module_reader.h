/* All that one module's files say about an address: symbol tables and DWARF together. */
#pragma once
#include "symbols/dwarf/debug_info.h"
#include "symbols/function_table.h"

struct module_reader {
	struct module_files files;
	struct elf_file *embedded;
	struct function_table functions;
	struct function_table variables; /* read when the first is asked for */
	struct debug_info *info;
	enum module_detail detail;
};

/* Borrows both. `exports` (as in MESSAGE_MODULE) stand in for a file that is gone. */
struct module_reader *module_reader_open(struct module_origin *origin, struct cursor exports);

/* As debug_info_find(). For an address of data, the one place has the variable's name as its function. */
size_t module_reader_find(struct module_reader *reader, uint64_t address, struct place places[LIMIT_INLINED_FRAMES]);

/* Whether one of its files was overwritten, so that answers cannot be trusted. */
bool module_reader_is_stale(const struct module_reader *reader);

/* Accepts NULL. */
void module_reader_close(struct module_reader *reader);
