#include "analyzer/views/call_table.h"

/* A call on the path from the root to the one being visited. Edges count from 1 here: an outermost call has none. */
struct visit {
	uint32_t function, edge;
};

struct tour {
	struct call_table *table;
	const struct call_graph *graph;
	struct idmap edge_by_pair;
	VEC(struct visit) path;
	VEC(uint32_t) function_depths, edge_depths; /* how often each is on the path */
};

static uint32_t intern_function(struct tour *tour, name_id function)
{
	uint32_t *index = &tour->table->index_of_function.items[function];

	if (*index == 0) {
		vec_push(&tour->table->functions, (struct call_group){ 0 });
		vec_push(&tour->function_depths, 0);
		*index = tour->table->functions.count;
	}
	return *index - 1;
}

static uint32_t intern_edge(struct tour *tour, uint32_t caller, uint32_t callee)
{
	uint64_t pair = (uint64_t)caller << 32 | callee;
	uint32_t edge = idmap_number(&tour->edge_by_pair, pair);

	if (edge > tour->table->edges.count) {
		vec_push(&tour->table->edges, (struct call_edge){ .caller = caller, .callee = callee });
		vec_push(&tour->edge_depths, 0);
	}
	return edge;
}

static void enter(struct tour *tour, uint32_t id)
{
	const struct call *calls = tour->graph->calls.items;
	struct call_costs total = call_total(tour->graph, id);
	struct visit visit = { .function = intern_function(tour, call_function(tour->graph, id)) };
	struct call_group *function = &tour->table->functions.items[visit.function];

	if (tour->function_depths.items[visit.function]++ == 0)
		call_group_add(function, calls[id].place, &total);
	if (calls[id].own_rows > 0)
		call_group_add_self(function, call_self(tour->graph, id));
	if (tour->path.count > 0) {
		visit.edge = intern_edge(tour, vec_last(&tour->path)->function, visit.function);
		if (tour->edge_depths.items[visit.edge]++ == 0)
			call_group_add(&tour->table->edges.items[visit.edge - 1].costs, calls[calls[id].parent].place,
			               &total);
	}
	vec_push(&tour->path, visit);
}

static void leave(struct tour *tour)
{
	struct visit visit = tour->path.items[--tour->path.count];

	tour->function_depths.items[visit.function]--;
	tour->edge_depths.items[visit.edge] -= visit.edge != 0;
}

void call_table_build(struct call_table *table, const struct call_graph *graph)
{
	const struct call *calls = graph->calls.items;
	struct tour tour = { .table = table, .graph = graph };

	*table = (struct call_table){ 0 };
	vec_extend(&table->index_of_function, graph->function_limit);
	vec_extend(&tour.edge_depths, 1);
	for (uint32_t call = calls[0].first_child; call != 0;) {
		uint32_t next = calls[call].first_child;

		enter(&tour, call);
		for (; next == 0 && call != 0; call = calls[call].parent) {
			leave(&tour);
			next = calls[call].next_sibling;
		}
		call = next;
	}
	idmap_destroy(&tour.edge_by_pair);
	vec_free(&tour.path);
	vec_free(&tour.function_depths);
	vec_free(&tour.edge_depths);
}

void call_table_destroy(struct call_table *table)
{
	vec_free(&table->functions);
	vec_free(&table->edges);
	vec_free(&table->index_of_function);
}

uint32_t call_table_find(const struct call_table *table, name_id function)
{
	return function < table->index_of_function.count ? table->index_of_function.items[function] - 1 : NO_FUNCTION;
}
