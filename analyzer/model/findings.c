/* What a reader must know to trust the figures: gaps, endings, windows, estimates and filters. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/sections/tunables.h"

enum { MAX_ENDINGS = 5, COMMAND_BYTES = 60 };

void finding_add(struct report *report, enum finding_level level, const char *format, ...)
{
	char text[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	vec_push(&report->findings, (struct finding){ level, xstrdup(text) });
}

/* Keeps the order within each level. */
static void sort_by_level(struct report *report)
{
	__typeof__(report->findings) sorted = { 0 };

	for (unsigned level = 0; level <= FINDING_HINT; level++)
		vec_for(finding, &report->findings)
			if (finding->level == level)
				vec_push(&sorted, *finding);
	vec_free(&report->findings);
	report->findings = sorted;
}

/* A trace of format 1 has only the recorder's words for it. The last stands for remarks that found no room. */
static bool tells_of_untraced_process(const char *note)
{
	static const char *const phrases[] = { " was not traced: ", " defines its own malloc, ",
		                               " not reach the recorder", "more remarks than a trace keeps" };

	for (size_t i = 0; i < LENGTH(phrases); i++)
		if (strstr(note, phrases[i]))
			return true;
	return false;
}

static void add_gaps(struct report *report, const struct catalog *catalog, const char *side)
{
	static const enum finding_level levels[NOTE_LEVEL_COUNT] = { FINDING_NOTE, FINDING_WARNING,
		                                                     FINDING_INCOMPLETE };

	vec_for(note, &catalog->notes) {
		finding_add(report, levels[note->level], "%s%s", side, catalog_text(catalog, note->text));
		if (note->level == NOTE_WARNING && tells_of_untraced_process(catalog_text(catalog, note->text)))
			vec_push(&report->untraced, vec_last(&report->findings)->text);
	}
	if (catalog->lost_events > 0)
		finding_add(report, FINDING_INCOMPLETE,
		            "%s%s events were lost while recording, so counts may be too low and leaks too high.", side,
		            format_count((int64_t)catalog->lost_events).text);
	if (catalog->missed_frees > 0)
		finding_add(
			report, FINDING_WARNING,
			"%s%s blocks were freed without xtrack seeing it. Each counts as live until its address was "
			"used again.",
			side, format_count((int64_t)catalog->missed_frees).text);
}

static void add_endings(struct report *report, const struct profile *profile, const char *side)
{
	const struct catalog *catalog = &profile->catalog;
	size_t killed = 0, detached = 0;

	for (size_t id = 0; id < catalog->processes.count; id++) {
		const struct process *process = &catalog->processes.items[id];
		const char *command = catalog_text(catalog, process->command);

		if (!profile->selected_processes.items[id])
			continue;
		detached += process->ending == ENDED_DETACHED;
		if (process->ending == ENDED_SIGNAL && ++killed <= MAX_ENDINGS)
			finding_add(report, FINDING_WARNING,
			            "%sProcess %u (%.*s%s) was ended by %s. All that it held then counts as leaked.",
			            side, process->pid, COMMAND_BYTES, command,
			            strlen(command) > COMMAND_BYTES ? "..." : "", process_ending_text(process).text);
	}
	if (killed > MAX_ENDINGS)
		finding_add(report, FINDING_WARNING, "%s%zu more processes were ended by signals.", side,
		            killed - MAX_ENDINGS);
	if (catalog->windowed)
		finding_add(
			report, FINDING_NOTE,
			"%sThe trace covers a window of the run. Older blocks are in no figure, and \"leaked\" means "
			"allocated in the window and still live at its end.",
			side);
	if (detached > 0)
		finding_add(
			report, FINDING_NOTE,
			"%sThe recording ended while the program ran on (detached), so \"leaked\" includes blocks that "
			"were simply in use then. Growth is the better sign of a leak.",
			side);
}

static void put_bound(FILE *out, const char *flag, const struct time_bound *bound)
{
	if (bound->set)
		fprintf(out, " %s %s", flag, bound->mark ? bound->mark : format_duration(bound->ms).text);
}

static void add_filter(struct report *report)
{
	const struct filter *filter = &report->options.request.filter;
	char text[1024] = "";
	FILE *out = fmemopen(text, sizeof(text) - 1, "w");

	if (!out)
		return;
	if (filter->process)
		fprintf(out, " --process %s", filter->process);
	if (filter->thread)
		fprintf(out, " --thread %s", filter->thread);
	put_bound(out, "--from", &filter->from);
	put_bound(out, "--to", &filter->to);
	if (filter->min_size)
		fprintf(out, " --min-size %s", format_bytes((int64_t)filter->min_size).text);
	if (filter->has_max_size)
		fprintf(out, " --max-size %s", format_bytes((int64_t)filter->max_size).text);
	if (filter->function)
		fprintf(out, " --filter-bt-function %s", filter->function);
	fclose(out);
	if (!*text)
		return;
	finding_add(report, FINDING_NOTE,
	            "The figures, totals included, count only the blocks chosen by%s. RSS is that of whole processes.",
	            text);
	if (report->ledger->totals.allocations == 0 && report->totals_before.allocations == 0)
		finding_add(report, FINDING_WARNING, "No block passes the filters, so every cost is 0.");
}

static void add_reading_notes(struct report *report)
{
	if (report->sampled)
		finding_add(report, FINDING_NOTE,
		            "The figures are estimates from one sample per %s allocated, with errors at %d%% "
		            "confidence. The "
		            "peak is biased upward, and temporary allocations are unknown.",
		            format_bytes((int64_t)report->sample_bytes).text, REPORT_CONFIDENCE_PERCENT);
	if (report->options.traces.count > 1)
		finding_add(report, FINDING_NOTE, "%zu traces are added up, so the peak is the sum of their peaks.",
		            report->options.traces.count);
	if (report->options.ledger == LEDGER_MAPPED)
		finding_add(report, FINDING_NOTE,
		            "This is the mapped ledger: the program's own anonymous mmap and brk, touched or not.");
	if (report->is_diff && report->profile.from_heaptrack != report->baseline.from_heaptrack)
		finding_add(
			report, FINDING_NOTE,
			"One side was recorded by heaptrack, which counts temporaries across threads, follows no child "
			"process and adds the C++ runtime's blocks to every program.");
	add_filter(report);
}

void findings_collect(struct report *report)
{
	add_gaps(report, &report->profile.catalog, "");
	add_endings(report, &report->profile, "");
	if (report->is_diff) {
		add_gaps(report, &report->baseline.catalog, "Baseline: ");
		add_endings(report, &report->baseline, "Baseline: ");
	}
	tunables_add_findings(report);
	add_reading_notes(report);
	for (size_t i = 0; i < report->options.alloc_functions.count; i++)
		if (!report->internals->alloc_function_used[i])
			finding_add(report, FINDING_WARNING,
			            "--alloc-fn %s matches no function or module in the trace.",
			            report->options.alloc_functions.items[i]);
	hints_collect(report);
	sort_by_level(report);
}
