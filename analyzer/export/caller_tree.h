/*
 * The stacks of a ledger as a tree whose children are callers, for weighing again and again. A node's children are
 * worked out on first need and then kept, so that branches which never matter cost nothing.
 */
#pragma once
#include "analyzer/model/report.h"

struct caller_node {
	struct display_frame frame; /* zeroed in node 0, the root */
	uint32_t begin, end;        /* its stacks, as a range of the tree's members */
	uint32_t first_child, child_count;
	bool expanded;
};

struct caller_member {
	uint64_t key;
	uint32_t stack;
	struct frame_walk walk;
};

struct caller_tree {
	VEC(struct caller_node) nodes;
	VEC(struct caller_member) members;
	const int64_t *bytes_of_stack;
	uint64_t *bytes_before; /* the sum over the members before each */
};

/* Holds the stacks of report->ledger. */
void caller_tree_init(struct caller_tree *tree, const struct report *report);

/* Borrows the weights, which are indexed by stack, until the next call. */
void caller_tree_weigh(struct caller_tree *tree, const int64_t *bytes_of_stack);

uint64_t caller_tree_bytes(const struct caller_tree *tree, uint32_t node);

/* Sets the node's children, which may move the nodes. The tree must have been weighed. */
void caller_tree_expand(struct caller_tree *tree, uint32_t node);

void caller_tree_destroy(struct caller_tree *tree);
