/* Tells a runtime's one-off blocks from those that it kept for each call of the program, by how many a process has. */
#pragma once
#include "analyzer/model/runtime_blocks.h"

/*
 * `blocks` has an entry for each of the profile's stacks. Returns a flag for each of its heap ledger's leaks: whether
 * it is a runtime's, but beyond the limit of its use. The caller frees it.
 */
bool *runtime_excess_find(const struct profile *profile, const struct runtime_block *blocks);
