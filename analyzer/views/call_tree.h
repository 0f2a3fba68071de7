/*
 * Calls merged by function. Top-down starts at main and the threads' own functions. Bottom-up starts at the sites and
 * goes on to their callers. A node gets its children when it is expanded, in time proportional to what it merges.
 */
#pragma once
#include "analyzer/views/call_search.h"

enum call_direction { CALLS_TOP_DOWN, CALLS_BOTTOM_UP };

/* Node 0 is the root. A node's children are consecutive, in no order. */
struct call_node {
	struct call_group costs;
	const struct site *site; /* set on the children of a bottom-up root */
	uint32_t parent, depth;
	uint32_t first_child, child_count; /* once it is expanded */
	uint32_t first_member, member_count;
	bool expanded, has_children;
};

/* One of the calls that a node merges and, bottom-up, the row whose costs it carries. */
struct call_member {
	uint32_t call, row;
};

struct call_tree {
	const struct call_graph *graph;
	enum call_direction direction;
	VEC(struct call_node) nodes; /* expanding moves them */
	VEC(struct call_member) members;
	VEC(struct call_member) unsorted;
	uint32_t *child_of_function;
};

/* The tree borrows the graph. Its root comes expanded. */
void call_tree_init(struct call_tree *tree, const struct call_graph *graph, enum call_direction direction);
void call_tree_destroy(struct call_tree *tree);

/* Does nothing the second time. */
void call_tree_expand(struct call_tree *tree, uint32_t node);

/* Expands the node, and returns those of its children whose weight is not 0, heaviest first. */
ranking call_tree_heaviest(struct call_tree *tree, uint32_t node, enum metric metric);

const struct display_frame *call_tree_where(const struct call_tree *tree, uint32_t node, enum metric metric);

/* False only if nothing below the node matches. It is exact until the node is expanded. */
bool call_tree_may_hold(const struct call_tree *tree, uint32_t node, const struct call_search *search);
