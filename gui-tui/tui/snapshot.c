#include "gui-tui/tui/snapshot.h"

#include "gui-tui/tui/outline.h"
#include "gui-tui/tui/theme.h"

/* A node with less than this part of a cost merges few enough calls to be expanded while the user waits. */
enum { PREPARED_SHARE_DIVISOR = 200 };

struct snapshot *snapshot_load(const struct report_options *options, const struct idmap open[2], struct xt_error *err)
{
	struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
	const struct report *report = &snapshot->report;

	if (!report_load(&snapshot->report, options, err)) {
		snapshot_free(snapshot);
		return NULL;
	}
	call_graph_build(&snapshot->graph, report);
	call_table_build(&snapshot->calls, &snapshot->graph);
	for (enum call_direction direction = CALLS_TOP_DOWN; direction <= CALLS_BOTTOM_UP; direction++) {
		call_tree_init(&snapshot->trees[direction], &snapshot->graph, direction);
		outline_prepare(&snapshot->trees[direction], &open[direction],
		                direction == CALLS_TOP_DOWN ? PREPARED_SHARE_DIVISOR : 0);
	}
	for (enum chart_kind kind = 0; kind < CHART_KIND_COUNT; kind++)
		chart_build(&snapshot->charts[kind], report, kind, BAND_COUNT);
	resident_section_build(&snapshot->resident, report);
	/* This fills the report's cache, so that no key has to. */
	for (size_t place = 1; place < snapshot->graph.places.count; place++)
		report_brief_name(report, snapshot->graph.places.items[place].function_id);
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	resident_section_destroy(&snapshot->resident);
	for (enum chart_kind kind = 0; kind < CHART_KIND_COUNT; kind++)
		chart_destroy(&snapshot->charts[kind]);
	for (size_t direction = 0; direction < LENGTH(snapshot->trees); direction++)
		call_tree_destroy(&snapshot->trees[direction]);
	call_table_destroy(&snapshot->calls);
	call_graph_destroy(&snapshot->graph);
	report_destroy(&snapshot->report);
	free(snapshot);
}
