/* The addresses of the live sampled blocks, so that the free of any other block costs one look at a small table. */
#pragma once
#include <stdatomic.h>

#include "preload/arch/cpu.h"

enum { SAMPLED_FILTER_BITS = 16 };

/* How many sampled blocks hash to each slot. A count that reaches its maximum stays there. */
extern HIDDEN _Atomic uint8_t sampled_filter[1 << SAMPLED_FILTER_BITS];

static inline size_t sampled_slot(uint64_t address)
{
	return cpu_untagged(address) * 0x9e3779b97f4a7c15u >> (64 - SAMPLED_FILTER_BITS);
}

/* relaxed: the block's address came to this thread after it was added. */
static inline bool sampled_blocks_may_hold(uint64_t address)
{
	return atomic_load_explicit(&sampled_filter[sampled_slot(address)], memory_order_relaxed) != 0;
}

void sampled_blocks_reset(void);
void sampled_blocks_add(uint64_t address);

/* Returns whether the block was, or may have been, a sampled one. */
bool sampled_blocks_remove(uint64_t address);
