/* Link-time optimisation can copy an allocator's fast path into its callers, where no patch sees it. */
#pragma once
#include "recorder/allocators/elf_symbols.h"
#include "recorder/allocators/entry_points.h"

/* The name of a function of the program that has such a copy, or NULL. It is known by its call to the slow path. */
const char *allocator_inlined_into(Elf *elf, const struct elf_symbols *symbols,
                                   const struct linked_allocator *allocator);
