/* An ELF object, read from the target's memory: its file may be replaced, deleted or out of our reach. */
#pragma once
#include "common/protocol/elf_object.h"
#include "recorder/address_range.h"
#include "recorder/attach/target.h"

struct image {
	struct address_range code; /* first, as the key of a sorted list */
	const struct target *target;
	struct elf_object elf;
	uint64_t frame_header, function_rows; /* 0 without unwind tables */
	uint32_t function_count;
};

/* Reads the object whose ELF header is at `header`. */
bool image_read(struct image *image, const struct target *target, uint64_t header);

/* What it exports under a name, in the default version if there is one. `st_value` is the address, or 0 for nothing. */
Elf64_Sym image_symbol(const struct image *image, const char *name);

/* The last start of a function at or before an address, by the unwind tables; or 0. */
uint64_t image_function_start(const struct image *image, uint64_t address);

/* The address of the first such bytes in the object's code, or 0. */
uint64_t image_find_code(const struct image *image, const char *bytes, size_t size);

/*
 * From 2.34 on, libc exports the sizes and offsets that debuggers need. This gives one word of such a description, or
 * `former` for the releases before, in which they never changed. A member's third word is its offset.
 */
uint32_t image_debugger_word(const struct image *libc, const char *name, size_t index, uint32_t former);
