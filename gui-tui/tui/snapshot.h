/* Everything that the views show of one reading of the trace. One thread builds it, and then another owns it. */
#pragma once
#include "analyzer/views/call_table.h"
#include "analyzer/views/call_tree.h"
#include "analyzer/views/chart.h"

/* A large trace is read in stages, so that the first screen does not wait for what only later ones need. */
enum stage {
	STAGE_GLANCE, /* the trace's summary */
	STAGE_CALLS,  /* and the calls */
	STAGE_FULL,   /* from a replay, which the charts need */
};

struct snapshot_request {
	struct report_options options;
	enum stage stage;     /* the least that will do */
	struct idmap open[2]; /* the open nodes of each tree */
};

struct snapshot {
	enum stage stage;
	struct report report;
	struct chart charts[CHART_KIND_COUNT]; /* those of counts are empty before STAGE_FULL */

	/* Empty before STAGE_CALLS. */
	struct call_graph graph;
	struct call_tree trees[2]; /* by enum call_direction */
	struct call_table calls;
};

/* Returns NULL on failure. */
struct snapshot *snapshot_load(const struct snapshot_request *request, struct xt_error *err);
void snapshot_free(struct snapshot *snapshot);
