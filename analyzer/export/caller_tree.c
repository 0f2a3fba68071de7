#include "analyzer/export/caller_tree.h"

#define KEY_OF_ENDED_STACK UINT64_MAX

void caller_tree_init(struct caller_tree *tree, const struct report *report)
{
	*tree = (struct caller_tree){ 0 };
	vec_for(row, &report->ledger->stacks)
		vec_push(&tree->members,
		         (struct caller_member){ .stack = row->stack, .walk = report_walk(report, row->stack) });
	vec_push(&tree->nodes, (struct caller_node){ .end = tree->members.count });
	tree->bytes_before = xcalloc(tree->members.count + 1, sizeof(*tree->bytes_before));
}

static void add_up(struct caller_tree *tree, size_t begin, size_t end)
{
	for (size_t i = begin; i < end; i++)
		tree->bytes_before[i + 1] = tree->bytes_before[i] + tree->bytes_of_stack[tree->members.items[i].stack];
}

void caller_tree_weigh(struct caller_tree *tree, const int64_t *bytes_of_stack)
{
	tree->bytes_of_stack = bytes_of_stack;
	add_up(tree, 0, tree->members.count);
}

uint64_t caller_tree_bytes(const struct caller_tree *tree, uint32_t node)
{
	return tree->bytes_before[tree->nodes.items[node].end] - tree->bytes_before[tree->nodes.items[node].begin];
}

static int by_key(const void *left, const void *right)
{
	return COMPARE(((const struct caller_member *)left)->key, ((const struct caller_member *)right)->key);
}

static void group_by_next_frame(struct caller_member *members, size_t count)
{
	bool sorted = true;

	for (size_t i = 0; i < count; i++) {
		struct frame_walk ahead = members[i].walk;
		struct display_frame frame;

		members[i].key = frame_walk_next(&ahead, &frame) ? (uint64_t)frame.frame << 32 | frame.function_id
		                                                 : KEY_OF_ENDED_STACK;
		sorted = sorted && (i == 0 || members[i - 1].key <= members[i].key);
	}
	if (!sorted)
		qsort(members, count, sizeof(*members), by_key);
}

void caller_tree_expand(struct caller_tree *tree, uint32_t id)
{
	struct caller_node node = tree->nodes.items[id];
	struct caller_member *members = tree->members.items;

	if (node.expanded || node.begin == node.end)
		return;
	group_by_next_frame(members + node.begin, node.end - node.begin);
	add_up(tree, node.begin, node.end);
	node.expanded = true;
	node.first_child = tree->nodes.count;
	for (uint32_t i = node.begin; i < node.end && members[i].key != KEY_OF_ENDED_STACK; i++) {
		struct display_frame frame;

		frame_walk_next(&members[i].walk, &frame);
		if (i == node.begin || members[i].key != members[i - 1].key)
			vec_push(&tree->nodes, (struct caller_node){ .frame = frame, .begin = i });
		vec_last(&tree->nodes)->end = i + 1;
	}
	node.child_count = tree->nodes.count - node.first_child;
	tree->nodes.items[id] = node;
}

void caller_tree_destroy(struct caller_tree *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->members);
	free(tree->bytes_before);
}
