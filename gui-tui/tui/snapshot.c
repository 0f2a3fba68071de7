#include "gui-tui/tui/snapshot.h"

#include "gui-tui/tui/outline.h"
#include "gui-tui/tui/theme.h"

/* The calls of fewer stack nodes than this take no time that anyone would notice. */
enum { FEW_STACKS = 50000 };

static void build_calls(struct snapshot *snapshot, const struct idmap open[2])
{
	call_graph_build(&snapshot->graph, &snapshot->report);
	call_table_build(&snapshot->calls, &snapshot->graph);
	for (enum call_direction direction = CALLS_TOP_DOWN; direction <= CALLS_BOTTOM_UP; direction++) {
		call_tree_init(&snapshot->trees[direction], &snapshot->graph, direction);
		outline_prepare(&snapshot->trees[direction], &open[direction]);
	}
	/* This fills the report's cache, so that no key has to. */
	for (size_t place = 1; place < snapshot->graph.places.count; place++)
		report_brief_name(&snapshot->report, snapshot->graph.places.items[place].function_id);
}

struct snapshot *snapshot_load(const struct snapshot_request *request, struct xt_error *err)
{
	struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
	const struct report *report = &snapshot->report;
	struct report_options options = request->options;

	options.request.detailed_timeline = request->stage == STAGE_FULL;
	if (!report_load(&snapshot->report, &options, err)) {
		snapshot_free(snapshot);
		return NULL;
	}
	snapshot->stage = request->stage;
	if (snapshot->stage == STAGE_GLANCE && report->profile.catalog.stacks.count < FEW_STACKS)
		snapshot->stage = STAGE_CALLS;
	if (snapshot->stage >= STAGE_CALLS)
		build_calls(snapshot, request->open);
	for (enum chart_kind kind = 0; kind < CHART_KIND_COUNT; kind++)
		if (kind == CHART_CONSUMED || snapshot->stage == STAGE_FULL)
			chart_build(&snapshot->charts[kind], report, kind, BAND_COUNT);
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	for (enum chart_kind kind = 0; kind < CHART_KIND_COUNT; kind++)
		chart_destroy(&snapshot->charts[kind]);
	for (size_t direction = 0; direction < LENGTH(snapshot->trees); direction++)
		call_tree_destroy(&snapshot->trees[direction]);
	call_table_destroy(&snapshot->calls);
	call_graph_destroy(&snapshot->graph);
	report_destroy(&snapshot->report);
	free(snapshot);
}
