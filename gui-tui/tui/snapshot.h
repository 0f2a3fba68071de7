/* Everything that the views show of one reading of the trace. One thread builds it, and then another owns it. */
#pragma once
#include "analyzer/sections/resident.h"
#include "analyzer/views/call_table.h"
#include "analyzer/views/call_tree.h"
#include "analyzer/views/chart.h"

struct snapshot {
	struct report report;
	struct call_graph graph;
	struct call_tree trees[2]; /* by enum call_direction */
	struct call_table calls;
	struct chart charts[CHART_KIND_COUNT];
	struct resident_section resident;
};

/* `open` holds the open nodes of each tree. Returns NULL on failure. */
struct snapshot *snapshot_load(const struct report_options *options, const struct idmap open[2], struct xt_error *err);
void snapshot_free(struct snapshot *snapshot);
