/* Blocks that the trace does not have one by one: those in a runtime's pool, and those of an allocator that is unseen.
 */
#include <string.h>

#include "analyzer/model/internals.h"
#include "common/protocol/affix.h"

enum {
	FEW_ALLOCATIONS = 3,
	MIN_PYTHON_POOL_BYTES = 8000000, /* twice what it takes to start and to import a little */
	MIN_SLICE_BYTES = 256000,
	POOL_PERCENT = 10,
	SLICE_DEPTH = 6,
	MIN_UNEXPLAINED_BYTES = 1000000,
	FEW_BESIDE_MAPPINGS = 100,
};

typedef bool pool_test(const struct report *report, uint32_t stack);

static int64_t measure(const struct report *report, enum ledger_id ledger, pool_test *is_pools)
{
	int64_t total = 0;

	vec_for(row, &report->profile.ledgers[ledger].stacks) {
		int64_t bytes = MAX(row->costs.peak_bytes, row->costs.leaked_bytes);

		if (bytes > 0 && is_pools(report, row->stack))
			total = wrapping_sum(total, bytes);
	}
	return total;
}

/* The interpreter's own frames are there only with --native-only, or where other code has called it. */
static bool is_mapped_by_python(const struct report *report, uint32_t stack)
{
	const struct catalog *catalog = &report->profile.catalog;
	const struct frame *frame = catalog_frame_of(catalog, stack);

	if (frame->module != 0)
		return is_python_interpreter(catalog_text(catalog, catalog->modules.items[frame->module].path));
	const char *file =
		frame->symbol_count ? catalog_text(catalog, catalog->symbols.items[frame->first_symbol].file) : "";

	return ends_with(file, ".py") || *file == '<';
}

/* Without its pool, g_slice_alloc calls g_malloc. */
static bool is_slice_chunk(const struct report *report, uint32_t stack)
{
	const struct catalog *catalog = &report->profile.catalog;

	for (int depth = 0; stack != 0 && depth < SLICE_DEPTH; depth++, stack = catalog->stacks.items[stack].parent) {
		const struct frame *frame = catalog_frame_of(catalog, stack);

		for (uint32_t i = 0; i < frame->symbol_count; i++) {
			const char *name =
				catalog_text(catalog, catalog->symbols.items[frame->first_symbol + i].function);

			if (starts_with(name, "g_malloc") || starts_with(name, "g_slice_alloc"))
				return starts_with(name, "g_slice_alloc");
		}
	}
	return false;
}

static bool matters(const struct report *report, int64_t bytes, int64_t least_bytes)
{
	return bytes >= least_bytes && bytes >= report->totals.peak_bytes / (100 / POOL_PERCENT);
}

static bool has_glib(const struct catalog *catalog)
{
	vec_for(module, &catalog->modules)
		if (starts_with(basename(catalog_text(catalog, module->path)), "libglib-2.0"))
			return true;
	return false;
}

static void find_pools(struct report *report)
{
	int64_t objects = measure(report, LEDGER_MAPPED, is_mapped_by_python);
	int64_t slices = has_glib(&report->profile.catalog) ? measure(report, LEDGER_HEAP, is_slice_chunk) : 0;

	if (matters(report, objects, MIN_PYTHON_POOL_BYTES))
		finding_add_ranked(
			report, FOUND_HIDDEN_POOL, NULL, objects,
			"Python's pool of small objects holds %s that no heap site shows. To see them, record "
			"with --unpool, which sets PYTHONMALLOC=malloc.",
			format_bytes(objects).text);
	if (matters(report, slices, MIN_SLICE_BYTES))
		finding_add_ranked(report, FOUND_HIDDEN_POOL, NULL, slices,
		                   "GLib's slice pool holds %s, charged to whoever made it grow, not to who uses it. "
		                   "Record with --unpool, which sets G_SLICE=always-malloc.",
		                   format_bytes(slices).text);
}

/* Memory that no file backs and that no block or ledger accounts for, at the peak of the process with the most. */
static int64_t unexplained_resident_bytes(const struct catalog *catalog)
{
	uint64_t most = 0;

	vec_for(snapshot, &catalog->snapshots)
		most = MAX(most, snapshot->part_bytes[PART_OTHER]);
	return (int64_t)most;
}

static bool has_allocator_or_runtime(const struct report *report)
{
	vec_for(finding, &report->findings)
		if (finding->code == FOUND_HIDDEN_POOL)
			return true;
	vec_for(process, &report->profile.catalog.processes)
		if (process->allocator)
			return true;
	return false;
}

/* Returns whether it made a finding. */
static bool find_unseen_allocator(struct report *report, int64_t own_allocations)
{
	int64_t mapped = report->profile.ledgers[LEDGER_MAPPED].totals.peak_bytes;
	int64_t unexplained = unexplained_resident_bytes(&report->profile.catalog), bytes = MAX(mapped, unexplained);

	if (own_allocations >= (report->sampled ? FEW_ALLOCATIONS : FEW_BESIDE_MAPPINGS) ||
	    bytes < MIN_UNEXPLAINED_BYTES || bytes / POOL_PERCENT < report->totals.peak_bytes ||
	    has_allocator_or_runtime(report))
		return false;
	finding_add_ranked(report, FOUND_HIDDEN_POOL, NULL, bytes,
	                   "The program took %s outside the heap, and made next to no allocations: an allocator of its "
	                   "own may be hidden. %s, and xtrack.h can report its blocks.",
	                   format_bytes(bytes).text,
	                   mapped >= unexplained ? "--ledger mapped shows who mapped that"
	                                         : "--resident shows where that is");
	return true;
}

void hidden_memory_add_findings(struct report *report)
{
	int64_t own = 0;

	vec_for(site, &report->sites)
		if ((*site)->where.is_user)
			own = wrapping_sum(own, (*site)->costs.allocations);
	find_pools(report);
	if (report->profile.ends_early || find_unseen_allocator(report, own) || own >= FEW_ALLOCATIONS ||
	    report->profile.catalog.windowed || !report->complete)
		return;
	if (report->sampled)
		finding_add(report, FOUND_FEW_ALLOCATIONS,
		            "Next to nothing was sampled. Record for longer, or with a smaller --sample.");
	else if (report->totals.leaked_bytes == 0 &&
	         report->profile.ledgers[LEDGER_MAPPED].totals.peak_bytes < MIN_UNEXPLAINED_BYTES)
		finding_add(
			report, FOUND_FEW_ALLOCATIONS,
			"The program made next to no allocations. The optimiser removes a malloc or new whose block is "
			"never used: try -O0 or -fno-builtin.");
}
