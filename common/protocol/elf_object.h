/*
 * Reads a program or library as the loader does, through its segments: in a file, in another process or in this one.
 * A "position" is an offset in a file, or an address in memory. Every walk has a bound, since the bytes may be
 * anything.
 */
#pragma once
#include <link.h>

#include "common/protocol/base.h"

/* Copies all `size` bytes, or fails. */
typedef bool elf_read_function(void *source, uint64_t position, void *out, size_t size);

struct elf_object {
	elf_read_function *read; /* NULL: this process's memory, in which a loaded module is trusted */
	void *source;
	bool is_file;
	uint64_t bias; /* what the loader added to the object's addresses */
	uint64_t segments;
	size_t segment_count;

	/* The rest is found by elf_object_scan(). A table's position is 0 if it is absent. */
	uint64_t start, end; /* the addresses that its segments span */
	uint64_t dynamic, symbols, strings, versions, gnu_hash, sysv_hash;
	size_t dynamic_count;
};

enum elf_header_check { ELF_HEADER_OK, ELF_HEADER_INVALID, ELF_HEADER_OTHER_MACHINE };

/* Set `read`, `source` and `is_file` first. This finds the rest, from the ELF header at a position. */
enum elf_header_check elf_object_open(struct elf_object *elf, uint64_t header_position);

/* In place of elf_object_open(), if `bias` and the segments are known. */
void elf_object_scan(struct elf_object *elf);

/* Reads an item of the array at a position. Inlined, it is a plain load for this process's memory. */
ALWAYS_INLINE bool elf_object_read(const struct elf_object *elf, uint64_t array, uint64_t index, void *out, size_t size)
{
	if (elf->read)
		return elf->read(elf->source, array + index * size, out, size);
	__builtin_memcpy(out, (const void *)(uintptr_t)(array + index * size), size);
	return true;
}

/* These two are false past the last one. */
ALWAYS_INLINE bool elf_object_segment(const struct elf_object *elf, size_t index, ElfW(Phdr) *segment)
{
	return index < elf->segment_count && elf_object_read(elf, elf->segments, index, segment, sizeof(*segment));
}

ALWAYS_INLINE bool elf_object_dynamic_entry(const struct elf_object *elf, size_t index, ElfW(Dyn) *entry)
{
	return index < elf->dynamic_count && elf_object_read(elf, elf->dynamic, index, entry, sizeof(*entry)) &&
	       entry->d_tag != DT_NULL;
}

/* The first segment of a type; all zero if there is none. */
ElfW(Phdr) elf_object_find_segment(const struct elf_object *elf, uint32_t type);

/* The value of a dynamic entry, or 0. The second gives the position of what the entry points to. */
uint64_t elf_object_number(const struct elf_object *elf, int64_t tag);
uint64_t elf_object_table(const struct elf_object *elf, int64_t tag);

/* The position of the symbol that defines a name, in its default version if it has one; or 0. */
uint64_t elf_object_find_symbol(const struct elf_object *elf, const char *name);

size_t elf_object_symbol_count(const struct elf_object *elf);

/* Returns the build-id's length, or 0 if there is none. */
size_t elf_object_build_id(const struct elf_object *elf, uint64_t *position);
