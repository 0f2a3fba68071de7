/* The text report: its opening, the order of its sections, and heaptrack_print's closing lines. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analyzer/model/breakdown.h"
#include "analyzer/render/text_sections.h"
#include "analyzer/sections/resident.h"
#include "analyzer/sections/tunables.h"

static void print_command_line(struct text *text, const char *label, const struct catalog *catalog)
{
	text_print(text, STYLE_PLAIN, "%s command was: ", label);
	text_print(text, STYLE_NAME, "%s", catalog_text(catalog, catalog->command));
	text_end_line(text);
}

/* Without a table of processes, the summary says how the one process ended. */
static void print_ending(struct text *text, const struct report *report)
{
	owner_list processes = report_processes(report);
	const struct owner *only = processes.count == 1 ? processes.items : NULL;
	size_t allocating = 0;

	vec_for(process, &processes)
		if (process->allocated)
			only = allocating++ == 0 ? process : NULL;
	if (only && only->process->pid != 0)
		text_print(text, STYLE_PLAIN, "; pid %u ended: %s", only->process->pid,
		           process_ending_text(only->process).text);
	vec_free(&processes);
}

static void print_summary(struct text *text, const struct report *report)
{
	print_command_line(text, "Debuggee", &report->profile.catalog);
	if (report->is_diff)
		print_command_line(text, "Baseline", &report->baseline.catalog);
	for (int metric = 0; metric < METRIC_COUNT; metric++) {
		if (!report_knows(report, metric))
			continue;
		text_print(text, STYLE_COST, "%s", format_cost(report, metric, report->totals.metric[metric]).text);
		text_print(text, STYLE_PLAIN, " %s%s", metrics[metric].after_figure,
		           metric + 1 < METRIC_COUNT ? ", " : "");
	}
	print_ending(text, report);
	text_end_line(text);
	text_end_line(text);
}

static void print_findings(struct text *text, const struct report *report, const struct layout *layout, bool hints)
{
	static const enum text_style styles[] = { STYLE_BAD, STYLE_BAD, STYLE_COST, STYLE_HINT };
	bool any = false;

	vec_for(finding, &report->findings) {
		bool already_followed = hints && layout->resident && strstr(finding->text, " --resident ");
		char label[32];

		if ((finding->level == FINDING_HINT) != hints || already_followed)
			continue;
		snprintf(label, sizeof(label), "%s: ", finding_level_name(finding->level));
		text_paragraph(text, styles[finding->level], label, "%s", finding->text);
		any = true;
	}
	if (any)
		text_end_line(text);
}

static void end_with_error(struct text *text, const struct report *report, enum metric metric)
{
	if (report->sampled)
		text_print(text, STYLE_PLAIN, " (estimated, +/-%s%s)",
		           format_metric(metric, report_error(report->variances.metric[metric])).text,
		           metric == METRIC_PEAK ? ", biased upward" : "");
	text_end_line(text);
}

static void print_count_and_rate(struct text *text, const struct report *report, const char *label, int64_t count)
{
	double seconds = (double)report->profile.duration_ms / 1000;

	text_print(text, STYLE_PLAIN, "%s: %" PRId64 " (%.0f/s)", label, count,
	           seconds > 0 ? trunc((double)count / seconds) + 0 : 0);
}

/* Scripts read these lines, so they are heaptrack_print's to the letter. */
static void print_closing_lines(struct text *text, const struct report *report)
{
	double seconds = ((double)report->profile.duration_ms - (double)report->baseline.duration_ms) / 1000;

	fprintf(text->out, "total runtime: %.2fs.\n", seconds);
	print_count_and_rate(text, report, "calls to allocation functions", report->totals.allocations);
	end_with_error(text, report, METRIC_ALLOCATIONS);
	if (report->sampled)
		text_print(text, STYLE_PLAIN, "temporary memory allocations: unknown");
	else
		print_count_and_rate(text, report, "temporary memory allocations", report->totals.temporary);
	text_end_line(text);
	text_print(text, STYLE_PLAIN, "peak heap memory consumption: %s", format_bytes(report->totals.peak_bytes).text);
	end_with_error(text, report, METRIC_PEAK);
	fprintf(text->out, "peak RSS (including heaptrack overhead): %s\n", format_bytes(report->peak_rss_bytes).text);
	text_print(text, STYLE_PLAIN, "total memory leaked: %s", format_bytes(report->totals.leaked_bytes).text);
	end_with_error(text, report, METRIC_LEAKED);
	if (report->suppressed_bytes != 0)
		fprintf(text->out, "suppressed leaks: %s\n", format_bytes(report->suppressed_bytes).text);
}

void write_text_report(FILE *out, const struct report *report, const struct layout *layout)
{
	struct text text = text_on(out);

	print_summary(&text, report);
	print_findings(&text, report, layout, false);
	print_processes(&text, report, layout);
	if (layout->threads)
		print_threads(&text, report, layout);
	for (int section = 0; section < METRIC_COUNT; section++)
		if (layout->ranked[metrics_in_report_order[section]])
			print_ranked(&text, report, layout, metrics_in_report_order[section]);
	if (layout->growing)
		print_growing(&text, report, layout);
	print_mappings(&text, report, layout);
	if (layout->histograms)
		print_histograms(&text, report);
	if (layout->kernel)
		print_kernel(&text, report, layout);
	if (layout->resident)
		resident_print_text(&text, report, layout->site_limit);
	if (layout->tunables || tunables_differ(report))
		tunables_print(&text, report);
	print_budgets(&text, report, layout);
	print_findings(&text, report, layout, true);
	print_closing_lines(&text, report);
	if (layout->suppressions)
		print_suppressions(&text, report);
}
