/*
 * A report's stacks as one tree of calls, with the frames that report_walk() gives. Call trees, the caller/callee
 * table and searches are made from it. Time and memory grow with the stack nodes, not with rows times depth.
 */
#pragma once
#include "analyzer/model/report.h"

/*
 * `net` is signed in a diff. `weight` adds up the magnitudes of the rows, so that changes which cancel still count and
 * children always fit in their parent. Outside a diff the two are equal.
 */
struct call_costs {
	int64_t net[METRIC_COUNT], weight[METRIC_COUNT];
};

/* Call 0 is the root, above every stack, and parent < id. */
struct call {
	uint32_t parent, first_child, next_sibling; /* 0: none */
	uint32_t place;
	uint32_t first_row, own_rows, all_rows; /* a range of call_graph.sums; the rows that end here come first */
};

struct call_graph {
	const struct report *report;
	VEC(struct display_frame) places; /* distinct by function, file and line; place 0 is the root's, "all" */
	VEC(struct call) calls;
	VEC(uint32_t) call_of_row;   /* its innermost call; 0 for a row of a diff that did not change */
	VEC(struct call_costs) sums; /* running sums over the rows in tree order */
	size_t function_limit;       /* above every function_id */
};

/* What several calls of one function cost together. */
struct call_group {
	struct call_costs total;
	int64_t self[METRIC_COUNT];     /* of the stacks that end in it */
	uint32_t place[METRIC_COUNT];   /* the line of its heaviest call */
	int64_t heaviest[METRIC_COUNT]; /* the weight of that call */
};

/* The graph borrows the report. */
void call_graph_build(struct call_graph *graph, const struct report *report);
void call_graph_destroy(struct call_graph *graph);

/* The costs of all stacks that pass through a call, and of those that end in it. */
struct call_costs call_total(const struct call_graph *graph, uint32_t call);
struct call_costs call_self(const struct call_graph *graph, uint32_t call);

struct call_costs call_costs_of_row(const struct stack_costs *row);

/* Adds to a group, which starts zeroed. */
void call_group_add(struct call_group *group, uint32_t place, const struct call_costs *total);
void call_group_add_self(struct call_group *group, struct call_costs self);

static inline name_id call_function(const struct call_graph *graph, uint32_t call)
{
	return graph->places.items[graph->calls.items[call].place].function_id;
}

static inline const struct display_frame *call_group_where(const struct call_graph *graph,
                                                           const struct call_group *group, enum metric metric)
{
	return &graph->places.items[group->place[metric]];
}
