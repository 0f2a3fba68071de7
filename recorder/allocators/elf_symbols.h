/* A file's symbol table, unsorted and where it lies: one pass over it is all that the search for an allocator takes. */
#pragma once
#include <gelf.h>

#include "common/protocol/base.h"

struct elf_symbols {
	const Elf64_Sym *items;
	size_t count;
	const char *names; /* ends with a NUL */
	size_t name_bytes;
};

/* NULL unless it is a 64-bit ELF file. */
Elf *elf_open_for_symbols(int fd);

/* SHT_SYMTAB or SHT_DYNSYM; empty if there is none. */
struct elf_symbols elf_symbols_read(Elf *elf, uint32_t type);

/* NULL unless the symbol defines a function. */
static inline const char *elf_function_name(const struct elf_symbols *symbols, const Elf64_Sym *symbol)
{
	bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;

	return is_function && symbol->st_name < symbols->name_bytes ? symbols->names + symbol->st_name : NULL;
}
