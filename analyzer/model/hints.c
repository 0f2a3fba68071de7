/* What to look at or try next. */
#include <stdio.h>
#include <string.h>

#include "analyzer/model/breakdown.h"
#include "analyzer/model/internals.h"
#include "analyzer/model/top.h"
#include "analyzer/read/selection.h"
#include "common/base/escape.h"
#include "common/trace/resident_fact.h"

enum {
	FEW_ALLOCATIONS = 3,
	WRAPPER_MIN_ALLOCATIONS = 100,
	WRAPPER_PERCENT = 75,
	WRAPPER_CALLER_PERCENT = 5,
	WRAPPER_MIN_CALLERS = 4,
	WRAPPER_MAX_SUGGESTED = 6,
	WRAPPER_ROWS_EXAMINED = 200,
	NAMELESS_PERCENT = 5,
	MAX_NAMELESS_MODULES = 3,
	RSS_GAP_BYTES = 32000000,
	RSS_GAP_FACTOR = 2,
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

static void hint_at_growth(struct report *report)
{
	AUTO_FREE ranking growing = report_growing_sites(report, 1);

	vec_for(id, &growing) {
		const struct site *site = report->sites.items[*id];

		if (costs_after(site).leaked_bytes > 0)
			finding_add_at(report, FOUND_GROWING, site, "%s keeps growing, by %s%s a second.",
			               report_brief_name(report, site->where.function_id),
			               report->sampled ? "roughly " : "", format_bytes(site->growth_bytes_per_s).text);
	}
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

/* A site of the function that makes nearly all allocations; NULL if there is none. */
static const struct site *dominant_site(const struct report *report, int64_t *allocations)
{
	AUTO_FREE ranking top = report_top_sites(report, METRIC_ALLOCATIONS, 1);
	const struct site *first = top.count ? report->sites.items[top.items[0]] : NULL;

	*allocations = 0;
	vec_for(site, &report->sites)
		if (first && (*site)->where.function_id == first->where.function_id)
			*allocations = wrapping_sum(*allocations, (*site)->costs.allocations);
	return first && first->where.is_user && is_share(*allocations, report->totals.allocations, WRAPPER_PERCENT)
	               ? first
	               : NULL;
}

static void add_once(ranking *list, uint32_t value)
{
	vec_for(item, list)
		if (*item == value)
			return;
	vec_push(list, value);
}

/* "Alloc" alone is also in the names of ordinary constructors, so those count only if much goes through them. */
static bool looks_like_wrapper(const struct report *report, const struct display_frame *frame,
                               const struct costs *through)
{
	const char *name = report_brief_name(report, frame->function_id);

	if (frame->nameless)
		return false;
	return strcasestr(name, "malloc") || strcasestr(name, "calloc") || strcasestr(name, "realloc") ||
	       (strcasestr(name, "alloc") &&
	        is_share(through->allocations, report->totals.allocations, WRAPPER_CALLER_PERCENT));
}

/* Lists the site's function and the allocator-like ones around it. Returns how many others call them. */
static size_t find_wrappers(const struct report *report, const struct site *site, ranking *wrappers)
{
	ranking rows = report_top_rows(report, site, METRIC_ALLOCATIONS, WRAPPER_ROWS_EXAMINED), callers = { 0 };
	struct display_frame frame;

	vec_push(wrappers, site->where.function_id);
	vec_for(row, &rows) {
		struct frame_walk walk = walk_from_site(report, report->rows[*row].stack);

		while (frame_walk_next(&walk, &frame)) {
			if (!frame.is_user || frame.function_id == site->where.function_id)
				continue;
			if (!looks_like_wrapper(report, &frame, &report->rows[*row].costs)) {
				add_once(&callers, frame.function_id);
				break;
			}
			if (wrappers->count < WRAPPER_MAX_SUGGESTED)
				add_once(wrappers, frame.function_id);
		}
	}

	size_t caller_count = callers.count;

	vec_free(&rows);
	vec_free(&callers);
	return caller_count;
}

static void hint_at_wrapper(struct report *report)
{
	int64_t allocations;
	AUTO_FREE ranking wrappers = { 0 };

	if (report->is_diff || report->totals.allocations < WRAPPER_MIN_ALLOCATIONS || report->sites.count == 0)
		return;

	const struct site *site = dominant_site(report, &allocations);

	if (site && find_wrappers(report, site, &wrappers) >= WRAPPER_MIN_CALLERS) {
		char flags[2048] = "";
		FILE *out = fmemopen(flags, sizeof(flags) - 1, "w");

		for (size_t i = 0; out && i < wrappers.count; i++) {
			fputs(" --alloc-fn ", out);
			put_shell_word(out, catalog_text(&report->profile.catalog,
			                                 derived_name(report, wrappers.items[i], FORM_BRIEF)));
		}
		if (out)
			fclose(out);
		finding_add_at(
			report, FOUND_WRAPPER, site,
			"%s is the site of %.0f%% of the allocations. If it only wraps malloc, see its callers with%s",
			report_brief_name(report, site->where.function_id),
			100 * (double)allocations / (double)report->totals.allocations, flags);
	}
}

static void hint_at_few_allocations(struct report *report)
{
	int64_t own = 0;

	vec_for(site, &report->sites)
		if ((*site)->where.is_user)
			own = wrapping_sum(own, (*site)->costs.allocations);
	if (own >= FEW_ALLOCATIONS || report->profile.catalog.windowed || !report->complete)
		return;
	if (report->sampled)
		finding_add(report, FOUND_FEW_ALLOCATIONS,
		            "Next to nothing was sampled. Record for longer, or with a smaller --sample.");
	else if (report->totals.leaked_bytes == 0)
		finding_add(
			report, FOUND_FEW_ALLOCATIONS,
			"The program made next to no allocations. The optimiser removes a malloc or new whose block is "
			"never used: try -O0 or -fno-builtin.");
}

static void hint_at_resident_memory(struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog;
	uint64_t retained = 0;

	vec_for(snapshot, &catalog->snapshots) {
		uint64_t free_bytes = snapshot->part_bytes[PART_HEAP_FREE];

		/* What a program frees on its way out was not lying idle. */
		free_bytes -= MIN(free_bytes, resident_fact(snapshot, FACT_JUST_FREED_BYTES));
		if (snapshot->moment == MOMENT_END && free_bytes > snapshot->part_bytes[PART_HEAP_LIVE])
			retained = MAX(retained, free_bytes);
	}
	if (catalog->snapshots.count > 0 && !catalog->windowed &&
	    (double)report->peak_rss_bytes > RSS_GAP_FACTOR * (double)report->totals.peak_bytes + RSS_GAP_BYTES)
		finding_add(report, FOUND_RSS_GAP,
		            "RSS reached %s, the heap only %s. --resident shows where the rest is.",
		            format_bytes(report->peak_rss_bytes).text, format_bytes(report->totals.peak_bytes).text);
	else if (retained > RSS_GAP_BYTES)
		finding_add(report, FOUND_RSS_GAP,
		            "%s of freed heap was still resident at the end. --resident shows what holds it.",
		            format_bytes((int64_t)retained).text);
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
	hint_at_growth(report);
	if (!report->is_diff && report->options.ledger == LEDGER_HEAP &&
	    filter_is_empty(&report->options.request.filter)) {
		hint_at_few_allocations(report);
		hint_at_resident_memory(report);
		kernel_find_churn(report);
	}
	hint_at_wrapper(report);
	hint_at_missing_names(report);
}
