#include "analyzer/sections/sections.h"

#include <string.h>

section_builder build_totals, build_findings, build_largest_sites, build_hints;             /* first_screen.c */
section_builder build_budgets;                                                              /* budgets.c */
section_builder build_ranked, build_lost, build_site_counts, build_growing, build_mappings; /* sites.c */
section_builder build_processes, build_threads, build_sizes, build_lifetimes;               /* tables.c */
section_builder build_site_lifetimes, build_suppressions;                                   /* tables.c */
section_builder build_kernel, build_resident, build_tunables;                               /* each in its own file */

/* Sites by one of their costs, under heaptrack_print's kind of flag. */
#define RANKING(name, short_name, words)                                                                               \
	.flag = (name), .letter = (short_name), .help = words " (default 1)", .flag_takes_bool = true,                 \
	.is_default = true, .always_in_json = true, .json_order = 5, .json_group = "sections"

/* In reading order. */
/* clang-format off */
const struct section_type section_types[] = {
	{ "totals", "Totals", NULL, build_totals, .place = PLACE_FIRST_SCREEN, .json_order = 3 },
	{ "findings", "Findings", NULL, build_findings, .place = PLACE_FIRST_SCREEN, .json_order = 1 },
	{ "largest_sites", "Largest sites", NULL, build_largest_sites, .place = PLACE_FIRST_SCREEN },
	{ "hints", "More findings", NULL, build_hints, .place = PLACE_LEAD },
	{ "budgets", "Budgets", "BUDGETS", build_budgets, .place = PLACE_LEAD, .json_order = 4 },
	{ "processes", "Processes", "PROCESSES", build_processes, .json_order = 2 },
	{ "threads", "Threads", "THREADS", build_threads, .flag = "threads", .help = "costs by thread" },
	{ "lost", "Lost", "LOST MEMORY", build_lost,
	  .metric = METRIC_LOST, RANKING("print-lost", 0, "sites by bytes that nothing points to") },
	{ "allocations", "Allocations", "MOST CALLS TO ALLOCATION FUNCTIONS", build_ranked,
	  .metric = METRIC_ALLOCATIONS, RANKING("print-allocators", 'a', "sites by calls") },
	{ "peak", "Peak", "PEAK MEMORY CONSUMERS", build_ranked,
	  .metric = METRIC_PEAK, RANKING("print-peaks", 'p', "sites by bytes at the peak") },
	{ "leaked", "Leaked", "MEMORY LEAKS", build_ranked,
	  .metric = METRIC_LEAKED, RANKING("print-leaks", 'l', "sites by bytes never freed") },
	{ "temporary", "Temporary", "MOST TEMPORARY ALLOCATIONS", build_ranked,
	  .metric = METRIC_TEMPORARY, RANKING("print-temporary", 'T', "sites by temporary allocations") },
	{ "growing", "Growing", "GROWING MEMORY", build_growing,
	  RANKING("print-growing", 0, "sites by steady growth") },
	{ "site_counts", "Site counts", NULL, build_site_counts, .json_order = 6 },
	{ "mappings", "Mapped memory", "MAPPED MEMORY", build_mappings, .flag = NULL },
	{ "sizes", "Allocation sizes", "ALLOCATION SIZES", build_sizes,
	  .flag = "histograms", .help = "blocks by size and by lifetime" },
	{ "lifetimes", "Lifetimes of freed blocks", "LIFETIMES OF FREED BLOCKS", build_lifetimes,
	  .flag = "histograms" },
	{ "site_lifetimes", "Lifetimes by site", "LIFETIMES BY SITE", build_site_lifetimes, .flag = "histograms" },
	{ "kernel", "Kernel traffic", "KERNEL TRAFFIC", build_kernel,
	  .flag = "kernel", .help = "what malloc asked of the kernel" },
	{ "resident", "Resident memory", "RESIDENT MEMORY", build_resident,
	  .flag = "resident", .help = "what RSS consists of, and what pins free heap" },
	{ "tunables", "Tunables", "TUNABLES", build_tunables,
	  .flag = "tunables", .help = "the glibc tunables that were in effect", .decides_itself = true },
	{ "suppressions", "Suppressions used", "Suppressions used:", build_suppressions, .place = PLACE_APPENDIX,
	  .flag = "print-suppressions", .help = "what each suppression hid", .flag_takes_bool = true,
	  .always_in_json = true, .json_order = 7 },
};
/* clang-format on */

const size_t section_type_count = LENGTH(section_types);

_Static_assert(LENGTH(section_types) <= MAX_SECTIONS, "raise MAX_SECTIONS");

struct section_options default_section_options(void)
{
	struct section_options options = {
		.site_limit = 10, .path_limit = 5, .path_depth = 5, .merge_backtraces = true
	};

	for (size_t i = 0; i < section_type_count; i++)
		options.shown[i] = section_types[i].is_default;
	return options;
}

void show_all_sections(struct section_options *options)
{
	for (size_t i = 0; i < section_type_count; i++)
		options->shown[i] = true;
}

static bool is_shown(const struct section_options *options, size_t index)
{
	while (section_types[index].flag && !section_types[index].help)
		index--;
	return !section_types[index].flag || options->shown[index];
}

bool section_is_shown(const struct section_options *options, const char *key)
{
	for (size_t i = 0; i < section_type_count; i++)
		if (strcmp(section_types[i].key, key) == 0)
			return is_shown(options, i);
	return false;
}

static const char *overall_verdict(const struct report *report, const budget_list *budgets)
{
	vec_for(budget, budgets)
		if (budget_judge(budget, report).verdict == VERDICT_EXCEEDED)
			return ": budget exceeded";
	if (!report->complete)
		return ": incomplete";
	vec_for(budget, budgets)
		if (budget_judge(budget, report).verdict == VERDICT_UNPROVEN)
			return ": budget unproven";
	if (budgets->count == 0)
		return "";
	return report->untraced.count > 0 ? ": budgets met" UNTRACED_CAVEAT : ": budgets met";
}

void document_build(struct document *document, const struct report *report, const struct section_options *options)
{
	const struct catalog *catalog = &report->profile.catalog, *before = &report->baseline.catalog;

	*document = (struct document){
		.report = report,
		.title = report_format(report, "Memory %s%s%s", report->is_diff ? "changes" : "profile",
		                       overall_verdict(report, &report->options.budgets),
		                       report->sampled && report->options.budgets.count > 0 ? " (estimated)" : ""),
		.command = catalog_text(catalog, catalog->command),
		.baseline_command = report->is_diff ? catalog_text(before, before->command) : NULL,
	};
	for (size_t i = 0; i < section_type_count; i++) {
		struct section section = {
			.type = &section_types[i],
			.heading = section_types[i].heading,
			.document = document,
			.report = report,
			.options = options,
			.was_asked_for = is_shown(options, i),
		};

		if ((!section.was_asked_for && !section.type->decides_itself) ||
		    (options->summary_only && section.type->place != PLACE_FIRST_SCREEN))
			continue;
		section.type->build(&section);
		section.options = NULL;
		vec_push(&document->sections, section);
	}
}
