/* Each function with its callers and callees. A stack counts once for a function or a pair, however it recurses. */
#pragma once
#include "analyzer/views/call_graph.h"

#define NO_FUNCTION UINT32_MAX

struct call_edge {
	uint32_t caller, callee; /* indexes into call_table.functions */
	struct call_group costs; /* its places are in the caller */
};

struct call_table {
	VEC(struct call_group) functions; /* in no order */
	VEC(struct call_edge) edges;
	VEC(uint32_t) index_of_function; /* by function_id; 1 + an index into `functions` */
};

void call_table_build(struct call_table *table, const struct call_graph *graph);
void call_table_destroy(struct call_table *table);

/* An index into table.functions, or NO_FUNCTION. */
uint32_t call_table_find(const struct call_table *table, name_id function);
