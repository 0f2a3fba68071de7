#include "analyzer/model/resident.h"

#include <string.h>

#include "analyzer/model/resident_advice.h"

enum { NEGLIGIBLE_SHARE = 1000 };

const struct resident_part_name resident_part_names[PART_COUNT] = {
	[PART_HEAP_LIVE] = { "heap_live_bytes", "heap, live", "allocated, touched and not freed" },
	[PART_HEAP_OVERHEAD] = { "heap_overhead_bytes", "heap, overhead", "malloc's headers and padding" },
	[PART_HEAP_FREE] = { "heap_free_bytes", "heap, free", "freed, but not given back to the kernel" },
	[PART_MAPPED] = { "mapped_bytes", "mapped", "the program's own mmap and sbrk" },
	[PART_STACK] = { "stack_bytes", "stacks", "of all threads" },
	[PART_FILE] = { "file_bytes", "files", "the program, its libraries and mapped files" },
	[PART_TRACER] = { "tracer_bytes", "tracer", "xtrack's own, absent from an untraced run" },
	[PART_OTHER] = { "other_bytes", "other", "static data, the loader's, and what is not known" },
};

static struct resident_split largest_split(const struct profile *profile)
{
	const struct catalog *catalog = &profile->catalog;
	AUTO_FREE const struct resident_snapshot **last =
		xcalloc(catalog->processes.count * MOMENT_COUNT + 1, sizeof(*last));
	struct resident_split largest = { 0 };
	size_t count = 0;

	vec_for(snapshot, &catalog->snapshots)
		last[(size_t)snapshot->process * MOMENT_COUNT + snapshot->moment] = snapshot;
	for (size_t process = 0; process < catalog->processes.count; process++) {
		const struct resident_snapshot *peak = last[process * MOMENT_COUNT + MOMENT_PEAK];
		const struct resident_snapshot *end = last[process * MOMENT_COUNT + MOMENT_END];

		if (!(peak || end) || !profile->selected_processes.items[process])
			continue;
		peak = peak ? peak : end;
		end = end ? end : peak;
		if (count++ == 0 || resident_snapshot_rss(peak) > largest.rss_bytes[MOMENT_PEAK])
			largest = (struct resident_split){
				.process = &catalog->processes.items[process],
				.at = { [MOMENT_PEAK] = peak, [MOMENT_END] = end },
				.rss_bytes = { [MOMENT_PEAK] = resident_snapshot_rss(peak),
				               [MOMENT_END] = resident_snapshot_rss(end) },
			};
	}
	largest.process_count = count;
	return largest;
}

static const char *why_absent(const struct profile *profile)
{
	if (profile->from_heaptrack)
		return "A heaptrack file does not say what resident memory consists of. Record with xtrack.";
	if (profile->unfinished)
		return "A process's snapshots are written when it ends, and this trace stops before that.";
	return "No snapshot of resident memory was taken: the process ended too soon, or hid its memory.";
}

static uint64_t unexplained_by_heap(const struct resident_split *split, enum resident_moment moment)
{
	const uint64_t *parts = split->at[moment]->part_bytes;

	return split->rss_bytes[moment] - parts[PART_HEAP_LIVE] - parts[PART_TRACER];
}

/* The end is what users see in `top`, so the peak must be clearly worse to be chosen. */
static enum resident_moment choose_focus(const struct resident_split *split)
{
	uint64_t at_end = unexplained_by_heap(split, MOMENT_END);

	return unexplained_by_heap(split, MOMENT_PEAK) / 2 > at_end ? MOMENT_PEAK : MOMENT_END;
}

static int by_pinned_bytes(const void *left, const void *right)
{
	const struct pinning_site *a = left, *b = right;

	return COMPARE(b->pinned_bytes, a->pinned_bytes) ?: COMPARE(a->site->id, b->site->id);
}

static void group_pinning(struct resident_analysis *analysis, const struct report *report)
{
	const struct resident_snapshot *snapshot = analysis->split.at[analysis->focus];
	AUTO_IDMAP row_of_site = { 0 };

	if (!resident_is_notable(analysis, snapshot->part_bytes[PART_HEAP_FREE]))
		return;
	vec_for(pin, &snapshot->pinning) {
		const struct site *site = report_site_of(report, pin->stack);
		struct pinning_site *sum =
			vec_item_for(&analysis->pinning, &row_of_site, site->id, (struct pinning_site){ .site = site });

		sum->pinned_bytes += pin->pinned_bytes;
	}
	vec_sort(&analysis->pinning, by_pinned_bytes);
	while (analysis->pinning.count > 1 &&
	       vec_last(&analysis->pinning)->pinned_bytes < analysis->pinning.items[0].pinned_bytes / NEGLIGIBLE_SHARE)
		analysis->pinning.count--;
}

static int by_resident_bytes(const void *left, const void *right)
{
	const struct library_row *a = left, *b = right;
	uint64_t most_a = MAX(a->resident_bytes[MOMENT_PEAK], a->resident_bytes[MOMENT_END]);
	uint64_t most_b = MAX(b->resident_bytes[MOMENT_PEAK], b->resident_bytes[MOMENT_END]);

	return COMPARE(most_b, most_a) ?: strcmp(a->path, b->path);
}

static void list_libraries(struct resident_analysis *analysis, const struct catalog *catalog)
{
	AUTO_IDMAP row_of_path = { 0 };

	for (int moment = 0; moment < MOMENT_COUNT; moment++)
		vec_for(library, &analysis->split.at[moment]->libraries) {
			struct library_row empty = { .path = catalog_text(catalog, library->path) };
			struct library_row *row =
				vec_item_for(&analysis->libraries, &row_of_path, library->path, empty);

			row->resident_bytes[moment] += library->resident_bytes;
		}
	vec_sort(&analysis->libraries, by_resident_bytes);
}

void resident_analyse(struct resident_analysis *analysis, const struct report *report)
{
	*analysis = (struct resident_analysis){ .report = report, .split = largest_split(&report->profile) };
	if (!analysis->split.process) {
		analysis->absence = why_absent(&report->profile);
		return;
	}
	analysis->before = largest_split(&report->baseline);
	analysis->focus = choose_focus(&analysis->split);
	group_pinning(analysis, report);
	list_libraries(analysis, &report->profile.catalog);
	resident_explain(analysis);
}

void resident_analysis_destroy(struct resident_analysis *analysis)
{
	vec_free(&analysis->explanations);
	vec_free(&analysis->caveats);
	vec_free(&analysis->advice);
	vec_free(&analysis->pinning);
	vec_free(&analysis->libraries);
}
