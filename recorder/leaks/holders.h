/* Sums the reachable blocks by their stack and by the chain of pointers that leads to them. */
#pragma once
#include "recorder/leaks/roots.h"

/* A root, and the stacks of the blocks after it. Chain 0 is none: its blocks are not summed. */
struct chain {
	const struct root *root;
	uint64_t address; /* of the pointer, if the root is a module's globals */
	uint32_t parent;
	enum stack_id stack;
	uint8_t length;
	bool is_cut;
};

/* The blocks of one stack that one chain leads to. */
struct holding {
	enum stack_id stack;
	uint32_t chain;
	uint32_t onward_chain; /* of the blocks that they point to; 0 until needed */
	struct block_sum sum;
};

/* Zeroed, it is empty. */
struct holders {
	VEC(struct chain) chains;
	VEC(struct holding) holdings;
	struct idmap chain_numbers, holding_numbers;
	uint32_t last_chain, last_holding; /* most blocks are like the one before */
};

uint32_t holders_begin_chain(struct holders *holders, const struct root *root, uint64_t address);

/* Counts a block. Returns the chain of the blocks that it points to, if it `has_targets`. */
uint32_t holders_add(struct holders *holders, uint32_t chain, const struct allocation_class *block, bool has_targets);

/* Adds the largest holders of the largest stacks to the catalog, and frees everything. */
void holders_finish(struct holders *holders, struct process_stream *stream, uint64_t live_bytes);
void holders_destroy(struct holders *holders);
