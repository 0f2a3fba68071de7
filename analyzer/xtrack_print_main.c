/* xtrack_print: reports, diffs, budgets and exports from traces. */
#include "analyzer/cli/print_options.h"
#include "analyzer/cli/progress.h"
#include "analyzer/read/symbolize.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/html/html_report.h"
#include "common/base/complain.h"

enum status { STATUS_OK, STATUS_OVER_BUDGET, STATUS_FAILED, STATUS_INCOMPLETE };

static enum status fail(const struct xt_error *err)
{
	complain("%s", err->text);
	return STATUS_FAILED;
}

/* NULL if there are none. */
static char *join_paths(const word_list *paths)
{
	char *joined = NULL;

	vec_for(path, paths) {
		char *longer = joined ? xasprintf("%s:%s", joined, *path) : xstrdup(*path);

		free(joined);
		joined = longer;
	}
	return joined;
}

static enum status symbolize(const struct print_options *options)
{
	AUTO_FREE char *debug_paths = join_paths(&options->debug_paths);
	AUTO_FREE char *extra_paths = join_paths(&options->extra_paths);
	struct symbol_search search = {
		.sysroot = options->sysroot,
		.debug_paths = debug_paths,
		.extra_paths = extra_paths,
		.debuginfod = options->debuginfod,
	};
	struct symbolize_result result = { 0 };
	struct xt_error err;
	bool done = symbolize_trace(options->report.traces.items[0], options->symbolize, &search, &result, &err);
	enum status status = !done ? fail(&err) : result.complete ? STATUS_OK : STATUS_INCOMPLETE;

	vec_for(remark, &result.remarks)
		complain("%s", *remark);
	if (done)
		complain("wrote %s: %zu of %zu code addresses gained a name or a line, and %zu still have no name",
		         options->symbolize, result.improved_frames, result.frames, result.unnamed_frames);
	if (done && result.unnamed_frames > 0 && !options->debuginfod && getenv("DEBUGINFOD_URLS"))
		complain("--debuginfod would also ask the servers in DEBUGINFOD_URLS");
	if (status == STATUS_INCOMPLETE)
		complain("incomplete: the trace is cut short or has lost events, and so is its copy");
	symbolize_result_destroy(&result);
	return status;
}

static bool file_takes_stdout(const struct print_options *options)
{
	for (int file = 0; file < OUTPUT_COUNT; file++)
		if (options->files[file].is_stdout)
			return true;
	return false;
}

static bool open_outputs(struct print_options *options, struct exporter *exporter, struct xt_error *err)
{
	if (!output_files_open(options->files, OUTPUT_COUNT, &options->report, err))
		return false;
	if (file_takes_stdout(options) && (options->json || options->markdown))
		return failure(err, "two outputs cannot share standard output");
	for (int format = 0; format < EXPORT_FORMAT_COUNT; format++)
		exporter->files[format] =
			(struct export_file){ options->files[format].out, options->files[format].path };
	return exporter_begin(exporter, &options->report, err);
}

static void mention_undiffed_exports(const struct print_options *options)
{
	static const int formats[] = { EXPORT_MASSIF, EXPORT_HISTOGRAM, EXPORT_HEAPTRACK };

	for (size_t i = 0; i < LENGTH(formats); i++)
		if (options->files[formats[i]].out)
			complain("note: %s describes the newer side alone, as its format holds no differences",
			         options->files[formats[i]].path);
}

static bool load_and_write_files(struct print_options *options, struct report *report, struct xt_error *err)
{
	struct exporter exporter = { .massif = options->massif };
	struct progress progress;

	if (progress_begin(&progress)) {
		options->report.request.progress = progress_update;
		options->report.request.context = &progress;
	}

	bool done = open_outputs(options, &exporter, err) && report_load(report, &options->report, err) &&
	            check_options_against_trace(options, report, err) && exporter_finish(&exporter, report, err);

	progress_end(&progress);
	options->report.request = (struct load_request){ 0 };
	if (done && exporter.warning)
		complain("warning: %s", exporter.warning);
	if (done && report->is_diff)
		mention_undiffed_exports(options);
	if (done && options->files[OUTPUT_FOLDED].out)
		write_folded_stacks(options->files[OUTPUT_FOLDED].out, report, options->folded_metric);
	if (done && options->files[OUTPUT_HTML].out)
		html_report_write(report, &options->sections, options->files[OUTPUT_HTML].out);
	exporter_destroy(&exporter);
	done = done && output_files_close(options->files, OUTPUT_COUNT, err);
	output_files_discard(options->files, OUTPUT_COUNT);
	return done;
}

/* Whatever decides the exit status is also said on stderr, where a log shows it even if the report goes elsewhere. */
static enum status conclude(const struct print_options *options, const struct report *report)
{
	enum status status = report->complete ? STATUS_OK : STATUS_INCOMPLETE;

	vec_for(finding, &report->findings)
		if (finding->level == FINDING_INCOMPLETE ||
		    (finding->level != FINDING_HINT && finding->code != FOUND_BUDGET &&
		     finding->code != FOUND_NOT_CHECKED && finding->code != FOUND_WRAPPER &&
		     file_takes_stdout(options)))
			complain("%s: %s", finding_level_name(finding->level), finding->text);
	vec_for(budget, &options->report.budgets) {
		struct budget_result result = budget_judge(budget, report);
		AUTO_FREE char *description = budget_describe(budget, &result);
		const struct site *first = result.culprit_count ? result.culprits[0].site : NULL;

		if (result.verdict != VERDICT_MET || result.misses_processes)
			complain("budget %s %s: %s%s%s", budget->text, verdict_names[result.verdict], description,
			         first ? "; most is from " : "",
			         first ? report_brief_name(report, first->where.function_id) : "");
		if (result.verdict == VERDICT_EXCEEDED)
			status = STATUS_OVER_BUDGET;
		else if (result.verdict == VERDICT_UNPROVEN && status == STATUS_OK)
			status = STATUS_INCOMPLETE;
	}
	return status;
}

static enum status print_report(struct print_options *options)
{
	struct report report = { 0 };
	struct xt_error err;
	bool done = load_and_write_files(options, &report, &err);

	if (done && options->json)
		write_json_report(stdout, &report, &options->sections);
	else if (done && options->markdown)
		write_markdown_report(stdout, &report, &options->sections);
	else if (done && !file_takes_stdout(options))
		write_text_report(stdout, &report, &options->sections);

	enum status status = !done ? fail(&err) : finish_stdout() ? conclude(options, &report) : STATUS_FAILED;

	report_destroy(&report);
	return status;
}

static enum status print_about(const struct print_options *options)
{
	if (options->help)
		print_options_help(stdout);
	else
		puts("xtrack_print " XTRACK_VERSION);
	return finish_stdout() ? STATUS_OK : STATUS_FAILED;
}

int main(int argc, char **argv)
{
	struct print_options options;
	struct xt_error err;
	enum status status;

	if (!print_options_parse(&options, argc, argv, &err)) {
		status = fail(&err);
		fputs("Usage: xtrack_print [OPTIONS] TRACE... [-d BASELINE]; --help lists the options.\n", stderr);
	} else if (options.help || options.version) {
		status = print_about(&options);
	} else {
		status = options.symbolize ? symbolize(&options) : print_report(&options);
	}
	print_options_destroy(&options);
	return status;
}
