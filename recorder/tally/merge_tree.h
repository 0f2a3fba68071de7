/* Finds which of several sorted lists has the earliest item, without a branch that depends on the data. */
#pragma once
#include "common/base/memory.h"

/* The time of a list that has no item left. */
#define NO_TIME UINT32_MAX

/* A tournament: each node holds the lower of its children. A leaf is a time, then its list's number. */
struct merge_tree {
	uint64_t *nodes; /* first, for AUTO_FREE */
	size_t lists;
};

/* All lists start empty. There is at least one. */
static inline struct merge_tree merge_tree_make(size_t lists)
{
	struct merge_tree tree = { xreallocarray(NULL, 2 * lists, sizeof(*tree.nodes)), lists };

	__builtin_memset(tree.nodes, 0xff, 2 * lists * sizeof(*tree.nodes));
	return tree;
}

/* Gives a list's next item. Returns the list that is then first. */
ALWAYS_INLINE uint64_t merge_tree_set(struct merge_tree tree, uint32_t list, uint32_t time)
{
	size_t node = tree.lists + list;
	uint64_t first = (uint64_t)time << 32 | list;

	for (tree.nodes[node] = first; node > 1; node /= 2)
		tree.nodes[node / 2] = first = MIN(first, tree.nodes[node ^ 1]);
	return first;
}

/* The low 32 bits are the list. Of equal times, the lower list wins. */
static inline uint64_t merge_tree_first(struct merge_tree tree)
{
	return tree.nodes[1];
}

static inline bool merge_tree_has_item(uint64_t first)
{
	return first >> 32 != NO_TIME;
}
