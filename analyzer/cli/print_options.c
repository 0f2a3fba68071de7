#include "analyzer/cli/print_options.h"

#include <string.h>

#include "analyzer/cli/report_flags.h"
#include "analyzer/read/selection.h"

static bool parse_metric(const char *text, void *field)
{
	return metric_parse(text, strlen(text), field);
}

static bool parse_percent(const char *text, void *field)
{
	char *end;
	double percent = *(double *)field = strtod(text, &end);

	return end != text && (*end == '\0' || strcmp(end, "%") == 0) && percent >= 0 && percent <= 100;
}

static const struct flag_type metric_type = { VALUE_REQUIRED, parse_metric, METRIC_NAMES };
static const struct flag_type percent_type = { VALUE_REQUIRED, parse_percent, "a percentage from 0 to 100" };

#define FIELD(name) offsetof(struct print_options, name)

static const struct flag limit_flags[] = {
	{ "peak-limit", 'n', &flag_count, FIELD(sections.site_limit), "N",
	  "entries in each section (default up to 10)" },
	{ "sub-peak-limit", 's', &flag_count, FIELD(sections.path_limit), "N",
	  "call paths under each site (default up to 5)" },
	{ "path-depth", 0, &flag_count, FIELD(sections.path_depth), "N",
	  "callers in each path (default up to 5; 0 for all)" },
	{ "merge-backtraces", 'm', &flag_bool, FIELD(sections.merge_backtraces), "BOOL",
	  "0 ranks whole stacks instead of sites" },
};

static const struct flag output_flags[] = {
	{ "budget", 0, &flag_budget, FIELD(report.budgets), "METRIC=LIMIT",
	  "exit 1 above leaked=0, peak=+5%... (repeatable)" },
	{ "summary", 0, &flag_switch, FIELD(sections.summary_only), NULL, "print only the first screen" },
	{ "json", 0, &flag_switch, FIELD(json), NULL, "print JSON instead of text" },
	{ "markdown", 0, &flag_switch, FIELD(markdown), NULL, "print a summary for a pull request instead" },
	{ "html", 0, &flag_text, FIELD(files[OUTPUT_HTML].path), "FILE", "write the report as one web page" },
	{ "print-flamegraph", 'F', &flag_text, FIELD(files[OUTPUT_FOLDED].path), "FILE", "write folded stacks" },
	{ "flamegraph-cost-type", 0, &metric_type, FIELD(folded_metric), "METRIC",
	  "what the stacks count (default allocations)" },
	{ "print-massif", 'M', &flag_text, FIELD(files[EXPORT_MASSIF].path), "FILE", "write a Massif file" },
	{ "massif-threshold", 0, &percent_type, FIELD(massif.threshold_percent), "PERCENT",
	  "fold tree nodes below this share (default 1)" },
	{ "massif-detailed-freq", 0, &flag_count, FIELD(massif.detailed_every), "N",
	  "give every Nth snapshot a tree (default 2)" },
	{ "print-histogram", 'H', &flag_text, FIELD(files[EXPORT_HISTOGRAM].path), "FILE",
	  "write each size and its number of allocations" },
	{ "pprof", 0, &flag_text, FIELD(files[EXPORT_PPROF].path), "FILE", "write a pprof profile" },
	{ "export-heaptrack", 0, &flag_text, FIELD(files[EXPORT_HEAPTRACK].path), "FILE", "write a heaptrack trace" },
};

static const struct flag other_flags[] = {
	{ "symbolize", 0, &flag_text, FIELD(symbolize), "OUT.zst", "copy the trace, adding names from debug files" },
	{ "debug-paths", 0, &flag_list, FIELD(debug_paths), "DIR[:DIR]", "where --symbolize seeks debug files" },
	{ "extra-paths", 0, &flag_list, FIELD(extra_paths), "DIR[:DIR]", "where it seeks programs and libraries" },
	{ "sysroot", 0, &flag_text, FIELD(sysroot), "DIR", "the root folder of the recorded system" },
	{ "debuginfod", 0, &flag_switch, FIELD(debuginfod), NULL, "also ask the servers in DEBUGINFOD_URLS" },
	{ "help", 'h', &flag_switch, FIELD(help), NULL, "print this text" },
	{ "version", 'v', &flag_switch, FIELD(version), NULL, "print the version" },
};

/* One flag for each section that has its own, then the limits. */
static struct flag_group section_flags(struct print_options *options)
{
	static struct flag flags[MAX_SECTIONS + LENGTH(limit_flags)];
	size_t count = 0;

	for (size_t i = 0; i < section_type_count; i++) {
		const struct section_type *type = &section_types[i];

		if (type->help)
			flags[count++] = (struct flag){
				.name = type->flag,
				.letter = type->letter,
				.type = type->flag_takes_bool ? &flag_bool : &flag_switch,
				.offset = FIELD(sections.shown) + i * sizeof(bool),
				.value_name = type->flag_takes_bool ? "BOOL" : NULL,
				.help = type->help,
			};
	}
	memcpy(flags + count, limit_flags, sizeof(limit_flags));
	return (struct flag_group){ "Sections", flags, count + LENGTH(limit_flags), options };
}

enum { GROUP_COUNT = 4 };

#define UNSET SIZE_MAX

static void list_groups(struct flag_group groups[GROUP_COUNT], struct print_options *options)
{
	groups[0] = report_flags(&options->report);
	groups[1] = section_flags(options);
	groups[2] = (struct flag_group){ "Outputs", output_flags, LENGTH(output_flags), options };
	groups[3] = (struct flag_group){ "Other", other_flags, LENGTH(other_flags), options };
}

static bool check_symbolize(const struct print_options *options, struct xt_error *err)
{
	bool wants_report = options->json || options->markdown || options->report.budgets.count > 0 ||
	                    options->report.baseline || options->report.request.at.set ||
	                    options->report.baseline_at.set || options->sections.summary_only ||
	                    !filter_is_empty(&options->report.request.filter);

	for (int file = 0; file < OUTPUT_COUNT; file++)
		wants_report |= options->files[file].path != NULL;
	if (options->symbolize && (wants_report || options->report.traces.count > 1))
		return failure(err, "--symbolize only copies one trace; make reports from the copy");
	if (!options->symbolize &&
	    (options->sysroot || options->debuginfod || options->debug_paths.count + options->extra_paths.count > 0))
		return failure(err,
		               "--debug-paths, --extra-paths, --sysroot and --debuginfod need --symbolize OUT.zst");
	return true;
}

/* Whoever sets a limit gets all that it allows. */
static void settle_limits(struct section_options *sections)
{
	struct section_options usual = default_section_options();

	sections->is_brief = sections->site_limit == UNSET && sections->path_limit == UNSET &&
	                     sections->path_depth == UNSET && sections->merge_backtraces;
	sections->site_limit = sections->site_limit == UNSET ? usual.site_limit : sections->site_limit;
	sections->path_limit = sections->path_limit == UNSET ? usual.path_limit : sections->path_limit;
	sections->path_depth = sections->path_depth == UNSET ? usual.path_depth : sections->path_depth;
}

bool print_options_parse(struct print_options *options, int argc, char **argv, struct xt_error *err)
{
	struct flag_group groups[GROUP_COUNT];

	*options = (struct print_options){
		.sections = default_section_options(),
		.massif = { .threshold_percent = 1, .detailed_every = 2 },
	};
	options->sections.site_limit = options->sections.path_limit = options->sections.path_depth = UNSET;
	list_groups(groups, options);
	if (!flags_parse(groups, GROUP_COUNT, "file", argc, argv, err))
		return false;
	if (options->help || options->version)
		return true;
	if (options->json && options->markdown)
		return failure(err, "--json and --markdown both go to standard output: choose one");
	settle_limits(&options->sections);
	options->report.request.detailed_timeline =
		options->files[OUTPUT_HTML].path || section_is_shown(&options->sections, "lifetimes");
	return report_options_check(&options->report, err) && check_symbolize(options, err);
}

bool check_options_against_trace(const struct print_options *options, const struct report *report, struct xt_error *err)
{
	vec_for(budget, &options->report.budgets)
		if (!report_knows(report, budget->metric) && budget->metric != METRIC_LOST)
			return failure(err, "--budget %s: that cost is %s", budget->text,
			               report_why_unknown(report, budget->metric));
	if (options->files[OUTPUT_FOLDED].path && !report_knows(report, options->folded_metric))
		return failure(err, "--flamegraph-cost-type %s: that cost is %s", metrics[options->folded_metric].name,
		               report_why_unknown(report, options->folded_metric));
	return true;
}

void print_options_help(FILE *out)
{
	struct print_options unused = { 0 };
	struct flag_group groups[GROUP_COUNT];

	list_groups(groups, &unused);
	fputs("Usage: xtrack_print [OPTIONS] TRACE... [-d BASELINE]\n"
	      "Reports who allocates, who holds the peak and what leaks, from traces of xtrack or heaptrack.\n",
	      out);
	flags_print_help(out, groups, GROUP_COUNT);
	fputs("\nMETRIC is " METRIC_NAMES ".\n"
	      "Exit status: 0; 1 if a budget is exceeded; 2 for wrong usage or an unreadable trace;\n"
	      "3 if a trace is incomplete. See xtrack_print(1).\n",
	      out);
}

void print_options_destroy(struct print_options *options)
{
	report_options_destroy(&options->report);
	vec_free(&options->debug_paths);
	vec_free(&options->extra_paths);
}
