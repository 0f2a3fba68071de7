/* Finds the files that describe a module. It opens only regular files, and accepts only those that prove to match. */
#pragma once
#include "symbols/elf_file.h"
#include "symbols/symbolizer.h"

/* What is known of a module before any file is read. */
struct module_origin {
	const struct symbol_search *search;
	char *path, *build_id; /* build_id is "" if it has none */
	unsigned flags;        /* enum module_flag */
	uint64_t identity;     /* file_identity() of its file, or 0 */
	struct pin given;      /* its file, if the process handed that over */
	int root_fd;           /* the root folder of the process, if that is not ours; else -1 */
	void (*note)(const char *text);
};

void origin_note(const struct module_origin *origin, const char *format, ...) PRINTF_LIKE(2);

struct module_files {
	struct elf_file *binary;
	struct elf_file *debug; /* a file that says more than the binary does */
};

/* Either may be NULL. The caller closes them. */
struct module_files locate_module(struct module_origin *origin);

/* The file that `debug` shares with others after dwz, or NULL. */
struct elf_file *locate_shared_dwarf(const struct module_origin *origin, struct elf_file *debug);

/*
 * A file of split DWARF that `accept` agrees to, or NULL. It is sought at `path`, and under the same name beside the
 * module and in the search folders.
 */
typedef bool file_test(struct elf_file *candidate, void *context);
struct elf_file *locate_split_dwarf(const struct module_origin *origin, const char *path, file_test *accept,
                                    void *context);
