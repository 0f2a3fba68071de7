#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "analyzer/views/call_table.h"
#include "analyzer/views/call_tree.h"
#include "analyzer/views/chart.h"

/* A stack, outermost first and one letter to a function, that leaks `bytes` in one block. */
struct sample {
	const char *stack;
	int64_t bytes;
};

struct fixture {
	struct report report;
	struct call_graph graph;
};

static uint32_t add_stack(struct catalog *catalog, struct idmap *known, const char *letters)
{
	uint32_t stack = 0;

	for (; *letters; letters++) {
		struct stack_node node = { stack, *letters - 'a' + 1 };
		uint64_t key = (uint64_t)node.parent << 32 | node.frame;

		if (!idmap_get(known, key)) {
			idmap_put(known, key, catalog->stacks.count);
			vec_push(&catalog->stacks, node);
		}
		stack = idmap_get(known, key);
	}
	return stack;
}

static int by_stack(const void *a, const void *b)
{
	return COMPARE(((const struct stack_costs *)a)->stack, ((const struct stack_costs *)b)->stack);
}

/* Each sample is allocated in an interval of its own, 10 ms long. */
static void make_profile(struct profile *profile, const struct sample *samples)
{
	struct catalog *catalog = &profile->catalog;
	struct ledger *heap = &profile->ledgers[LEDGER_HEAP];
	struct idmap known = { 0 };

	catalog_init(catalog);
	for (char name[] = "a"; *name <= 'z'; name[0]++) {
		struct symbol symbol = { names_intern(&catalog->names, name), names_intern(&catalog->names, "1.1"),
			                 *name };

		vec_push(&catalog->frames, (struct frame){ .offset = *name });
		catalog_set_symbols(catalog, catalog->frames.count - 1, &symbol, 1);
	}
	for (const struct sample *sample = samples; sample->stack; sample++) {
		struct stack_costs row = {
			add_stack(catalog, &known, sample->stack),
			{ .allocations = 1, .peak_bytes = sample->bytes, .leaked_bytes = sample->bytes }
		};

		vec_push(&heap->stacks, row);
		costs_add(&heap->totals, &row.costs, 1);
		profile->duration_ms += 10;
		vec_push(&heap->timeline, (struct timeline_point){ .time_ms = profile->duration_ms,
		                                                   .live_bytes = heap->totals.leaked_bytes,
		                                                   .allocations = heap->totals.allocations });
		vec_push(&vec_last(&heap->timeline)->changes, (struct stack_change){ row.stack, sample->bytes, 1, 0 });
	}
	vec_sort(&heap->stacks, by_stack);
	idmap_destroy(&known);
}

static void build(struct fixture *fixture, const struct sample *samples, const struct sample *before)
{
	struct profile profile = { 0 }, baseline = { 0 };
	struct xt_error err;

	make_profile(&profile, samples);
	if (before)
		make_profile(&baseline, before);
	assert_true(report_build(&fixture->report, &(struct report_options){ 0 }, &profile, before ? &baseline : NULL,
	                         &err));
	call_graph_build(&fixture->graph, &fixture->report);
}

static void destroy(struct fixture *fixture)
{
	call_graph_destroy(&fixture->graph);
	report_destroy(&fixture->report);
}

/* The node at the end of a path of letters; NULL if there is none. */
static const struct call_node *node_at(struct call_tree *tree, const char *letters)
{
	uint32_t node = 0;

	for (; *letters; letters++) {
		ranking children = call_tree_heaviest(tree, node, METRIC_LEAKED);

		node = 0;
		vec_for(child, &children)
			if (*call_tree_where(tree, *child, METRIC_LEAKED)->function == *letters)
				node = *child;
		vec_free(&children);
		if (node == 0)
			return NULL;
	}
	return &tree->nodes.items[node];
}

static int64_t leaked_at(struct call_tree *tree, const char *letters)
{
	const struct call_node *node = node_at(tree, letters);

	return node ? node->costs.total.net[METRIC_LEAKED] : INT64_MIN;
}

static const struct sample program[] = {
	{ "ab", 1 }, { "abx", 10 }, { "acx", 100 }, { "abababx", 1000 }, { "dy", 10000 }, { 0 },
};

static void top_down_adds_up_what_is_below(UNUSED void **state)
{
	struct fixture fixture;
	struct call_tree tree;

	build(&fixture, program, NULL);
	call_tree_init(&tree, &fixture.graph, CALLS_TOP_DOWN);
	assert_int_equal(tree.nodes.count, 3);
	assert_int_equal(leaked_at(&tree, ""), 11111);
	assert_int_equal(leaked_at(&tree, "a"), 1111);
	assert_int_equal(leaked_at(&tree, "ab"), 1011);
	assert_int_equal(leaked_at(&tree, "abababx"), 1000);
	assert_int_equal(tree.nodes.items[node_at(&tree, "abx")->parent].costs.self[METRIC_LEAKED], 1);
	assert_false(node_at(&tree, "acx")->has_children);
	call_tree_destroy(&tree);
	destroy(&fixture);
}

static void bottom_up_splits_a_site_among_its_callers(UNUSED void **state)
{
	struct fixture fixture;
	struct call_tree tree;

	build(&fixture, program, NULL);
	call_tree_init(&tree, &fixture.graph, CALLS_BOTTOM_UP);
	assert_int_equal(leaked_at(&tree, "x"), 1110);
	assert_int_equal(leaked_at(&tree, "xba"), 1010);
	assert_int_equal(leaked_at(&tree, "xbababa"), 1000);
	assert_int_equal(leaked_at(&tree, "xca"), 100);
	assert_int_equal(leaked_at(&tree, "ba"), 1);
	assert_null(node_at(&tree, "a"));
	call_tree_destroy(&tree);
	destroy(&fixture);
}

static void recursion_counts_once(UNUSED void **state)
{
	struct fixture fixture;
	struct call_table table;

	build(&fixture, program, NULL);
	call_table_build(&table, &fixture.graph);

	uint32_t b = call_table_find(&table, names_intern(&fixture.report.profile.catalog.names, "b"));
	size_t callers = 0, callees = 0;

	assert_int_equal(table.functions.items[b].total.net[METRIC_LEAKED], 1011);
	assert_int_equal(table.functions.items[b].self[METRIC_LEAKED], 1);
	vec_for(edge, &table.edges) {
		callers += edge->callee == b;
		callees += edge->caller == b;
		if (edge->callee == b)
			assert_int_equal(edge->costs.total.net[METRIC_LEAKED], 1011);
	}
	assert_int_equal(callers, 1);
	assert_int_equal(callees, 2);
	assert_int_equal(call_table_find(&table, 0), NO_FUNCTION);
	call_table_destroy(&table);
	destroy(&fixture);
}

static void search_knows_which_folded_nodes_hold_a_match(UNUSED void **state)
{
	struct fixture fixture;
	struct call_search search;
	struct call_tree tree;

	build(&fixture, program, NULL);
	call_tree_init(&tree, &fixture.graph, CALLS_BOTTOM_UP);
	call_search_init(&search, &fixture.graph, "B");
	assert_int_equal(search.matched.total.net[METRIC_LEAKED], 1011);
	for (uint32_t node = 1; node < tree.nodes.count; node++)
		assert_int_equal(call_tree_may_hold(&tree, node, &search),
		                 *call_tree_where(&tree, node, METRIC_LEAKED)->function == 'x');
	call_search_destroy(&search);
	call_tree_destroy(&tree);
	destroy(&fixture);
}

static void changes_that_cancel_keep_their_weight(UNUSED void **state)
{
	static const struct sample before[] = { { "ax", 50 }, { "ay", 10 }, { "az", 7 }, { 0 } };
	static const struct sample after[] = { { "ay", 60 }, { "az", 7 }, { 0 } };
	struct fixture fixture;
	struct call_tree tree;

	build(&fixture, after, before);
	call_tree_init(&tree, &fixture.graph, CALLS_TOP_DOWN);
	assert_int_equal(leaked_at(&tree, "a"), 0);
	assert_int_equal(leaked_at(&tree, "ax"), -50);
	assert_int_equal(leaked_at(&tree, "ay"), 50);
	assert_int_equal(tree.nodes.items[1].costs.total.weight[METRIC_LEAKED], 100);
	assert_int_equal(tree.nodes.items[1].child_count, 2);
	call_tree_destroy(&tree);
	destroy(&fixture);
}

static void bands_add_up_to_the_total(UNUSED void **state)
{
	static const int64_t expected[][5] = { { 0, 1, 2, 3, 3 }, { 1, 1, 1, 1, 2 } };
	struct fixture fixture;
	struct chart chart;

	build(&fixture, program, NULL);
	chart_build(&chart, &fixture.report, CHART_ALLOCATIONS, 1);
	assert_int_equal(chart.bands.count, 2);
	assert_string_equal(chart.bands.items[0].site->where.function, "x");
	assert_null(chart.bands.items[1].site);
	for (size_t band = 0; band < LENGTH(expected); band++)
		assert_memory_equal(chart.bands.items[band].values, expected[band], sizeof(expected[band]));
	assert_int_equal(chart_point_at(&chart, 20), 1);
	assert_int_equal(chart_point_at(&chart, 21), 2);
	assert_int_equal(chart_point_at(&chart, UINT64_MAX), 4);
	chart_destroy(&chart);
	destroy(&fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(top_down_adds_up_what_is_below),
		cmocka_unit_test(bottom_up_splits_a_site_among_its_callers),
		cmocka_unit_test(recursion_counts_once),
		cmocka_unit_test(search_knows_which_folded_nodes_hold_a_match),
		cmocka_unit_test(changes_that_cancel_keep_their_weight),
		cmocka_unit_test(bands_add_up_to_the_total),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
