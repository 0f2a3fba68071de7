#include "analyzer/views/call_tree.h"

enum { PREFETCH_DISTANCE = 8 };

static struct call_node *add_node(struct call_tree *tree, uint32_t parent)
{
	vec_push(&tree->nodes, (struct call_node){ .parent = parent, .depth = tree->nodes.items[parent].depth + 1 });
	tree->nodes.items[parent].child_count++;
	return vec_last(&tree->nodes);
}

static void count_member(const struct call_tree *tree, struct call_node *node, struct call_member member)
{
	const struct call_graph *graph = tree->graph;
	const struct call *call = &graph->calls.items[member.call];
	bool top_down = tree->direction == CALLS_TOP_DOWN;
	struct call_costs total =
		top_down ? call_total(graph, member.call) : call_costs_of_row(&graph->report->rows[member.row]);

	call_group_add(&node->costs, call->place, &total);
	if (top_down && call->own_rows > 0)
		call_group_add_self(&node->costs, call_self(graph, member.call));
	else if (node->site)
		call_group_add_self(&node->costs, total);
	node->has_children |= (top_down ? call->first_child : call->parent) != 0;
	node->member_count++;
}

static uint32_t call_of_site(const struct call_graph *graph, const struct site *site, uint32_t innermost)
{
	for (uint32_t call = innermost; call != 0; call = graph->calls.items[call].parent)
		if (call_function(graph, call) == site->where.function_id)
			return call;
	return innermost;
}

static void add_site(struct call_tree *tree, const struct site *site)
{
	struct call_node *node = NULL;

	for (const uint32_t *row = site->rows; row < site->rows + site->row_count; row++) {
		uint32_t innermost = tree->graph->call_of_row.items[*row];

		if (innermost == 0)
			continue;
		if (!node) {
			node = add_node(tree, 0);
			node->site = site;
			node->first_member = tree->members.count;
		}
		vec_push(&tree->members, (struct call_member){ call_of_site(tree->graph, site, innermost), *row });
		count_member(tree, node, *vec_last(&tree->members));
	}
}

void call_tree_init(struct call_tree *tree, const struct call_graph *graph, enum call_direction direction)
{
	*tree = (struct call_tree){
		.graph = graph,
		.direction = direction,
		.child_of_function = xcalloc(graph->function_limit, sizeof(uint32_t)),
	};
	vec_push(&tree->nodes, (struct call_node){
				       .costs.total = call_total(graph, 0),
				       .first_child = 1,
				       .member_count = 1,
				       .expanded = direction == CALLS_BOTTOM_UP,
				       .has_children = graph->calls.count > 1,
			       });
	vec_extend(&tree->members, 1);
	if (direction == CALLS_BOTTOM_UP)
		vec_for(site, &graph->report->sites)
			add_site(tree, *site);
	call_tree_expand(tree, 0);
}

void call_tree_destroy(struct call_tree *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->members);
	vec_free(&tree->unsorted);
	free(tree->child_of_function);
	tree->child_of_function = NULL;
}

/* The members of a node lie all over the graph, so expanding one is mostly cache misses. */
static void prefetch(const struct call_tree *tree, const struct call_member *member)
{
	__builtin_prefetch(&tree->graph->calls.items[member->call]);
	__builtin_prefetch(&tree->graph->report->rows[member->row].costs);
}

/* Collects the calls that are one step on from the node's own. */
static void step_members(struct call_tree *tree, const struct call_node *node)
{
	const struct call *calls = tree->graph->calls.items;

	tree->unsorted.count = 0;
	for (uint32_t i = 0; i < node->member_count; i++) {
		struct call_member member = tree->members.items[node->first_member + i];

		if (tree->direction == CALLS_TOP_DOWN)
			for (uint32_t child = calls[member.call].first_child; child; child = calls[child].next_sibling)
				vec_push(&tree->unsorted, (struct call_member){ .call = child });
		else if (calls[member.call].parent != 0)
			vec_push(&tree->unsorted, (struct call_member){ calls[member.call].parent, member.row });
	}
}

static struct call_node *child_for(struct call_tree *tree, uint32_t parent, uint32_t call)
{
	uint32_t *child = &tree->child_of_function[call_function(tree->graph, call)];

	/* An id below the first child is left over from an earlier expansion. */
	if (*child < tree->nodes.items[parent].first_child) {
		*child = tree->nodes.count;
		add_node(tree, parent);
	}
	return &tree->nodes.items[*child];
}

/* Bottom-up, children take over their parent's members, so that a deep tree does not hold a copy for each level. */
static void deal_out_members(struct call_tree *tree, uint32_t parent)
{
	uint32_t end = tree->nodes.items[parent].first_member;

	if (tree->direction == CALLS_TOP_DOWN) {
		end = tree->members.count;
		vec_extend(&tree->members, end + tree->unsorted.count);
	}
	for (size_t child = tree->nodes.items[parent].first_child; child < tree->nodes.count; child++) {
		end += tree->nodes.items[child].member_count;
		tree->nodes.items[child].first_member = end;
	}
	vec_for(member, &tree->unsorted)
		tree->members.items[--child_for(tree, parent, member->call)->first_member] = *member;
}

void call_tree_expand(struct call_tree *tree, uint32_t id)
{
	struct call_node *node = &tree->nodes.items[id];

	if (node->expanded)
		return;
	node->expanded = true;
	node->first_child = tree->nodes.count;
	step_members(tree, node);
	for (size_t i = 0; i < tree->unsorted.count; i++) {
		prefetch(tree, &tree->unsorted.items[MIN(i + PREFETCH_DISTANCE, tree->unsorted.count - 1)]);
		count_member(tree, child_for(tree, id, tree->unsorted.items[i].call), tree->unsorted.items[i]);
	}
	deal_out_members(tree, id);
}

struct by_weight {
	const struct call_node *nodes;
	enum metric metric;
};

static int compare_weights(const void *a, const void *b, void *context)
{
	const struct by_weight *by = context;
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	int order = COMPARE(by->nodes[right].costs.total.weight[by->metric],
	                    by->nodes[left].costs.total.weight[by->metric]);

	return order ? order : COMPARE(left, right);
}

ranking call_tree_heaviest(struct call_tree *tree, uint32_t id, enum metric metric)
{
	ranking children = { 0 };

	call_tree_expand(tree, id);

	struct by_weight by = { tree->nodes.items, metric };
	const struct call_node *node = &by.nodes[id];

	for (uint32_t child = node->first_child; child < node->first_child + node->child_count; child++)
		if (by.nodes[child].costs.total.weight[metric] > 0)
			vec_push(&children, child);
	if (children.count > 1)
		qsort_r(children.items, children.count, sizeof(*children.items), compare_weights, &by);
	return children;
}

const struct display_frame *call_tree_where(const struct call_tree *tree, uint32_t id, enum metric metric)
{
	const struct call_node *node = &tree->nodes.items[id];

	return node->site ? &node->site->where : call_group_where(tree->graph, &node->costs, metric);
}

bool call_tree_may_hold(const struct call_tree *tree, uint32_t id, const struct call_search *search)
{
	const struct call_node *node = &tree->nodes.items[id];
	unsigned wanted = tree->direction == CALLS_TOP_DOWN ? MATCH_IN_CALLEES : MATCH_IN_CALLERS;

	if (node->expanded)
		return node->has_children;
	for (uint32_t i = 0; i < node->member_count; i++)
		if (search->marks[tree->members.items[node->first_member + i].call] & wanted)
			return true;
	return false;
}
