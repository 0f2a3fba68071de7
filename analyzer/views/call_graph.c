#include "analyzer/views/call_graph.h"

/* A frame that a walk gave, and the stack node at which the walk then stood, or 0 if it was inside one. */
struct step {
	uint32_t place, node;
};

struct builder {
	struct call_graph *graph;
	struct idmap place_by_hash;
	/* Where a walk that reaches a stack node goes on; 0 until one has. One that trims may end sooner. */
	uint32_t (*call_of_node)[2];
	VEC(struct step) steps;
};

static uint32_t intern_place(struct builder *builder, const struct display_frame *frame)
{
	struct call_graph *graph = builder->graph;
	uint64_t hash =
		hash_word(hash_word(0, (uint64_t)frame->function_id << 32 | frame->line), (uintptr_t)frame->file);
	uint32_t place = idmap_get(&builder->place_by_hash, hash);

	if (place == 0) {
		place = graph->places.count;
		vec_push(&graph->places, *frame);
		idmap_put(&builder->place_by_hash, hash, place);
		graph->function_limit = MAX(graph->function_limit, (size_t)frame->function_id + 1);
	}
	return place;
}

/* Walks outwards only as far as the first node that an earlier stack passed. Returns the innermost call. */
static uint32_t add_stack(struct builder *builder, uint32_t stack)
{
	struct call_graph *graph = builder->graph;
	struct frame_walk walk = report_walk(graph->report, stack);
	struct display_frame frame;
	uint32_t call = 0, node = 0;

	while (call == 0 && frame_walk_next(&walk, &frame)) {
		vec_push(&builder->steps, (struct step){ intern_place(builder, &frame), node });
		node = walk.symbol == 0 && !walk.done ? walk.node : 0;
		call = node ? builder->call_of_node[node][walk.trims] : 0;
	}
	for (; builder->steps.count > 0; builder->steps.count--) {
		const struct step *step = vec_last(&builder->steps);

		vec_push(&graph->calls, (struct call){ .parent = call, .place = step->place });
		call = graph->calls.count - 1;
		builder->call_of_node[step->node][walk.trims] = call;
	}
	return call;
}

static void add_rows(struct call_graph *graph)
{
	const struct report *report = graph->report;
	struct builder builder = {
		.graph = graph,
		.call_of_node = xcalloc(report->profile.catalog.stacks.count, sizeof(*builder.call_of_node)),
	};

	vec_extend(&graph->call_of_row, report->row_count);
	for (size_t row = 0; row < report->row_count; row++) {
		if (!has_any_metric(&report->rows[row].costs))
			continue;

		uint32_t call = add_stack(&builder, report->rows[row].stack);

		graph->call_of_row.items[row] = call;
		graph->calls.items[call].own_rows++;
	}
	idmap_destroy(&builder.place_by_hash);
	free(builder.call_of_node);
	vec_free(&builder.steps);
}

/* Links the children, and gives each call a range of rows that holds its children's ranges. */
static void lay_out(struct call_graph *graph)
{
	struct call *calls = graph->calls.items;

	for (size_t id = graph->calls.count - 1; id > 0; id--) {
		struct call *parent = &calls[calls[id].parent];

		calls[id].all_rows += calls[id].own_rows;
		calls[id].first_row = parent->own_rows + parent->all_rows;
		parent->all_rows += calls[id].all_rows;
		calls[id].next_sibling = parent->first_child;
		parent->first_child = id;
	}
	for (size_t id = 1; id < graph->calls.count; id++)
		calls[id].first_row += calls[calls[id].parent].first_row;
}

/* Wraps instead of overflowing, since the figures may come from a damaged file. */
static void add_costs(struct call_costs *sum, const struct call_costs *more)
{
	for (int metric = 0; metric < METRIC_COUNT; metric++) {
		__builtin_add_overflow(sum->net[metric], more->net[metric], &sum->net[metric]);
		__builtin_add_overflow(sum->weight[metric], more->weight[metric], &sum->weight[metric]);
	}
}

static void sum_rows(struct call_graph *graph)
{
	vec_extend(&graph->sums, (size_t)graph->calls.items[0].all_rows + 1);
	for (size_t row = 0; row < graph->call_of_row.count; row++) {
		uint32_t call = graph->call_of_row.items[row];
		struct call_costs costs = call_costs_of_row(&graph->report->rows[row]);

		if (call != 0)
			add_costs(&graph->sums.items[graph->calls.items[call].first_row + 1], &costs);
	}
	for (size_t i = 1; i < graph->sums.count; i++)
		add_costs(&graph->sums.items[i], &graph->sums.items[i - 1]);
}

void call_graph_build(struct call_graph *graph, const struct report *report)
{
	*graph = (struct call_graph){ .report = report, .function_limit = 1 };
	vec_push(&graph->places, (struct display_frame){ .function = "all", .file = "", .module = "" });
	vec_reserve(&graph->calls, report->profile.catalog.stacks.count + 1);
	vec_extend(&graph->calls, 1);
	add_rows(graph);
	lay_out(graph);
	sum_rows(graph);
}

void call_graph_destroy(struct call_graph *graph)
{
	vec_free(&graph->places);
	vec_free(&graph->calls);
	vec_free(&graph->call_of_row);
	vec_free(&graph->sums);
}

static struct call_costs sum_of_range(const struct call_graph *graph, uint32_t first, uint32_t count)
{
	const struct call_costs *start = &graph->sums.items[first], *end = start + count;
	struct call_costs costs;

	for (int metric = 0; metric < METRIC_COUNT; metric++) {
		__builtin_sub_overflow(end->net[metric], start->net[metric], &costs.net[metric]);
		__builtin_sub_overflow(end->weight[metric], start->weight[metric], &costs.weight[metric]);
	}
	return costs;
}

struct call_costs call_total(const struct call_graph *graph, uint32_t call)
{
	return sum_of_range(graph, graph->calls.items[call].first_row, graph->calls.items[call].all_rows);
}

struct call_costs call_self(const struct call_graph *graph, uint32_t call)
{
	return sum_of_range(graph, graph->calls.items[call].first_row, graph->calls.items[call].own_rows);
}

struct call_costs call_costs_of_row(const struct stack_costs *row)
{
	struct call_costs costs;

	for (int metric = 0; metric < METRIC_COUNT; metric++) {
		costs.net[metric] = row->costs.metric[metric];
		costs.weight[metric] = llabs(MAX(costs.net[metric], -INT64_MAX));
	}
	return costs;
}

void call_group_add(struct call_group *group, uint32_t place, const struct call_costs *total)
{
	add_costs(&group->total, total);
	for (int metric = 0; metric < METRIC_COUNT; metric++) {
		if (group->place[metric] == 0 || total->weight[metric] > group->heaviest[metric]) {
			group->place[metric] = place;
			group->heaviest[metric] = total->weight[metric];
		}
	}
}

void call_group_add_self(struct call_group *group, struct call_costs self)
{
	for (int metric = 0; metric < METRIC_COUNT; metric++)
		__builtin_add_overflow(group->self[metric], self.net[metric], &group->self[metric]);
}
