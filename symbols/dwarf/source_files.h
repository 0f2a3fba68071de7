/* The list of folders and files in the header of a line table. A zeroed list is empty. */
#pragma once
#include "symbols/dwarf/dwarf_file.h"

struct source_file {
	const char *name;
	uint64_t folder;
	char *path; /* made on first use */
};

struct source_files {
	const char *build_folder;
	VEC(struct source_file) folders, files;
};

struct line_format {
	struct dwarf_file *file;
	unsigned version;
	size_t offset_size;
};

/* Borrows the texts. `build_folder` is the unit's DW_AT_comp_dir, or NULL. Returns whether all were read. */
bool source_files_read(struct source_files *list, struct cursor in, const struct line_format *format,
                       const char *build_folder);

/* The full path, without "." and "..", or NULL. It lasts as long as the list. */
const char *source_files_path(struct source_files *list, uint64_t number);

void source_files_destroy(struct source_files *list);
