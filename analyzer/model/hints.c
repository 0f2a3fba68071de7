/* What to look at or try next. */
#include <inttypes.h>
#include <string.h>

#include "analyzer/model/breakdown.h"
#include "analyzer/model/internals.h"
#include "analyzer/model/resident.h"
#include "analyzer/model/top.h"
#include "analyzer/read/selection.h"
#include "common/protocol/affix.h"
#include "common/protocol/records.h"

enum {
	NAMED_WRAPPERS = 3,
	WRAPPER_NAME_BYTES = 40,
	NAMELESS_PERCENT = 5,
	MAX_NAMELESS_MODULES = 3,
	RSS_GAP_BYTES = 32000000,
};

static bool is_share(int64_t part, int64_t whole, int percent)
{
	return part > 0 && (double)part * 100 >= (double)whole * percent;
}

/* A diff's own costs say nothing about where the program's weight lies. */
static struct costs costs_after(const struct site *site)
{
	struct costs costs = site->costs;

	costs_add(&costs, &site->before, 1);
	return costs;
}

/* One hint for those of the modules that --symbolize could name, or one for the others. */
static void name_modules(struct report *report, const ranking *modules, bool stripped, const char *advice)
{
	const struct catalog *catalog = &report->profile.catalog;
	const char *names = "";
	size_t count = 0;

	vec_for(id, modules) {
		const struct module *module = &catalog->modules.items[*id];

		if (stripped != (module->detail == MODULE_FUNCTIONS || report->profile.from_heaptrack))
			names = report_format(report, "%s%s%s", names, count++ ? ", " : "",
			                      basename(catalog_text(catalog, module->path)));
	}
	if (count > 0)
		finding_add(report, FOUND_MISSING_NAMES, "%s %s %s", names, count == 1 ? "is" : "are", advice);
}

static void hint_at_missing_names(struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog;
	const struct costs *totals = &report->ledger->totals;
	AUTO_FREE struct costs *by_module = xcalloc(catalog->modules.count, sizeof(*by_module));
	struct top top = { .limit = MAX_NAMELESS_MODULES };

	vec_for(site, &report->sites) {
		struct costs costs = costs_after(*site);

		if ((*site)->where.line == 0 && (*site)->where.is_user)
			costs_add(&by_module[catalog->frames.items[(*site)->where.frame].module], &costs, 1);
	}
	for (uint32_t id = 1; id < catalog->modules.count; id++)
		if (catalog->modules.items[id].detail != MODULE_LINES &&
		    (is_share(by_module[id].allocations, totals->allocations, NAMELESS_PERCENT) ||
		     is_share(by_module[id].peak_bytes, totals->peak_bytes, NAMELESS_PERCENT) ||
		     is_share(by_module[id].leaked_bytes, totals->leaked_bytes, NAMELESS_PERCENT)))
			top_offer(&top, id, by_module[id].allocations, 0);

	AUTO_FREE ranking modules = top_finish(&top);

	name_modules(report, &modules, true,
	             "stripped. For names, build with -g, or run xtrack_print --symbolize OUT.zst on this trace, with "
	             "debug symbols installed or with --debuginfod.");
	name_modules(report, &modules, false, "without debug information. Build with -g for files and lines.");
}

static void mention_wrappers(struct report *report)
{
	const word_list *wrappers = &report->wrappers;
	const char *names = "";

	for (size_t i = 0; i < MIN(wrappers->count, (size_t)NAMED_WRAPPERS); i++)
		names = report_format(report, "%s%s%s", names, i ? ", " : "",
		                      report_fitted_name(report, wrappers->items[i], WRAPPER_NAME_BYTES));
	if (wrappers->count > NAMED_WRAPPERS)
		names = report_format(report, "%s and %zu more", names, wrappers->count - NAMED_WRAPPERS);
	if (wrappers->count > 0)
		finding_add(report, FOUND_WRAPPER,
		            "Sites look through the allocator wrapper%s %s. --detect-wrappers 0 turns that off.",
		            wrappers->count > 1 ? "s" : "", names);
}

static const char *perf_map_switch(const struct catalog *catalog)
{
	static const char *const switches[][2] = {
		{ "libjvm.so",
		  "Start java with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit." },
		{ "libnode.so", "Start node with --perf-basic-prof --interpreted-frames-native-stack." },
		{ "node", "Start node with --perf-basic-prof --interpreted-frames-native-stack." },
		{ "libcoreclr.so", "Set DOTNET_PerfMapEnabled=3." },
	};

	vec_for(module, &catalog->modules)
		for (size_t i = 0; i < LENGTH(switches); i++)
			if (starts_with(basename(catalog_text(catalog, module->path)), switches[i][0]))
				return switches[i][1];
	return NULL;
}

static void hint_at_generated_code(struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog;
	const char *advice = perf_map_switch(catalog);
	size_t named = 0, unnamed = 0;

	for (size_t id = 1; advice && id < catalog->frames.count; id++)
		if (catalog->frames.items[id].module == 0 && catalog->frames.items[id].offset != CUT_FRAME_ADDRESS)
			*(catalog->frames.items[id].symbol_count ? &named : &unnamed) += 1;
	if (unnamed > 0 && named == 0)
		finding_add(
			report, FOUND_UNNAMED_JIT,
			"Code from the JIT compiler has no names, so its allocations are charged to the runtime. %s",
			advice);
}

/* Free heap that the program did not just give up on its way out. */
static uint64_t idle_free_bytes(const struct resident_snapshot *snapshot)
{
	uint64_t free_bytes = snapshot->part_bytes[PART_HEAP_FREE];

	return free_bytes - MIN(free_bytes, resident_fact(snapshot, FACT_JUST_FREED_BYTES));
}

static const char *remedy_for_free_heap(const struct resident_analysis *resident)
{
	vec_for(advice, &resident->advice)
		if (advice->setting)
			return report_format(resident->report, "Set GLIBC_TUNABLES=%s, or see --resident.",
			                     advice->setting);
	return "--resident says what would give it back.";
}

static void hint_at_free_heap(struct report *report, const struct resident_analysis *resident)
{
	const struct resident_snapshot *snapshot = resident->split.at[resident->focus];
	const struct site *pinner = resident_top_pinner(resident);
	uint64_t arenas = resident_fact(snapshot, FACT_ARENA_COUNT);
	bool in_thread_arenas = resident_fact(snapshot, FACT_THREAD_ARENA_FREE_BYTES) > idle_free_bytes(snapshot) / 2;

	finding_add_at(
		report, FOUND_RSS_GAP, pinner, "%s keeps %s of freed heap resident%s, beside %s that is live. %s",
		pinner ? report_site_words(report, pinner) : "The allocator",
		format_bytes((int64_t)idle_free_bytes(snapshot)).text,
		in_thread_arenas ? report_format(report, " in %" PRIu64 " arenas", arenas) : "",
		format_bytes((int64_t)snapshot->part_bytes[PART_HEAP_LIVE]).text, remedy_for_free_heap(resident));
}

/* Code and shared memory are no surprise to anyone, and the mapped ledger has its own section. */
static void hint_at_other_memory(struct report *report, const struct resident_split *split)
{
	static const enum resident_part parts[] = { PART_HEAP_OVERHEAD, PART_STACK, PART_OTHER };
	const struct resident_snapshot *peak = split->at[MOMENT_PEAK];
	double heap_bytes = (double)report->ledger->processes.items[peak->process].peak_bytes;
	enum resident_part largest = parts[0];

	for (size_t i = 1; i < LENGTH(parts); i++)
		largest = peak->part_bytes[parts[i]] > peak->part_bytes[largest] ? parts[i] : largest;
	if (!resident_fact(peak, FACT_BLOCKS_UNKNOWN) && (double)peak->part_bytes[largest] > heap_bytes + RSS_GAP_BYTES)
		finding_add(
			report, FOUND_RSS_GAP, "RSS reached %s, the heap only %s: %s is \"%s\" (%s). See --resident.",
			format_bytes((int64_t)split->rss_bytes[MOMENT_PEAK]).text,
			format_bytes((int64_t)heap_bytes).text, format_bytes((int64_t)peak->part_bytes[largest]).text,
			resident_part_names[largest].label, resident_part_names[largest].meaning);
}

/* It judges one process, the largest, so that shared pages do not count several times. */
static void hint_at_resident_memory(struct report *report)
{
	struct resident_analysis resident;

	resident_analyse(&resident, report);
	if (resident.absence)
		return;

	const struct resident_snapshot *snapshot = resident.split.at[resident.focus];
	uint64_t free_bytes = idle_free_bytes(snapshot), live_bytes = snapshot->part_bytes[PART_HEAP_LIVE];

	if (free_bytes > RSS_GAP_BYTES && free_bytes > live_bytes)
		hint_at_free_heap(report, &resident);
	else
		hint_at_other_memory(report, &resident.split);
	resident_analysis_destroy(&resident);
}

/* Outside a diff, the mapped ledger gets a section of its own. */
static void hint_at_mappings(struct report *report)
{
	int64_t change = wrapping_difference(report->profile.ledgers[LEDGER_MAPPED].totals.peak_bytes,
	                                     report->baseline.ledgers[LEDGER_MAPPED].totals.peak_bytes);

	if (report->is_diff && report->options.ledger == LEDGER_HEAP && mappings_matter(report, change))
		finding_add(report, FOUND_MAPPINGS,
		            "The peak of the program's own mappings changed by %s. --ledger mapped shows where.",
		            format_bytes(change).text);
}

void hints_collect(struct report *report)
{
	hint_at_mappings(report);
	growth_add_findings(report);
	if (!report->is_diff && report->options.ledger == LEDGER_HEAP &&
	    filter_is_empty(&report->options.request.filter)) {
		hidden_memory_add_findings(report);
		hint_at_resident_memory(report);
		kernel_find_churn(report);
		advice_add_findings(report);
	}
	hint_at_generated_code(report);
	mention_wrappers(report);
	hint_at_missing_names(report);
}
