/* Finds the blocks that the roots lead to, and charges each of the others to the lost block that leads to it. */
#pragma once
#include "recorder/leaks/holders.h"
#include "recorder/leaks/pointer_graph.h"

struct reached_block {
	uint32_t block, chain;
};

struct marking {
	struct pointer_graph *graph;
	struct holders holders;
	uint8_t *states; /* by block */
	VEC(struct reached_block) queue;
	size_t queue_head;
	uint32_t chain;          /* of the blocks that are being reached */
	const struct root *root; /* that is being scanned */
};

void marking_init(struct marking *marking, struct pointer_graph *graph);
void marking_destroy(struct marking *marking);

/* Breadth first, so that each block gets a shortest chain. Globals come first, as they have the fewest stale pointers.
 */
void marking_follow_roots(struct marking *marking, const struct root *roots, size_t count);

/* Makes a block a root, with no holder. */
void marking_keep(struct marking *marking, uint32_t block);

typedef void lost_visitor(void *context, uint32_t block, struct block_sum indirect);

/* Gives each lost block that no other leads to, or one of a cycle, with the sum of those that it leads to. */
void marking_find_lost(struct marking *marking, lost_visitor *visit, void *context);
