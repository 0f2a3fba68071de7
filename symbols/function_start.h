/* Where a function without a name begins, from the index of the unwind tables. */
#pragma once
#include "symbols/elf_file.h"

/* How far the address lies into its function; 0 if the file does not tell. */
uint32_t distance_into_function(struct elf_file *file, uint64_t address);
