/* What a reader must know to trust the figures: gaps, endings, windows, estimates and filters. */
#include <assert.h>
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/tunable_rows.h"
#include "analyzer/read/selection.h"

enum { MAX_ENDINGS = 5, MAX_TUNABLE_WARNINGS = 10, COMMAND_BYTES = 60 };

static const struct {
	const char *name;
	enum finding_level level;
} codes[FINDING_CODE_COUNT] = {
	[FOUND_BUDGET] = { "budget", FINDING_WARNING },
	[FOUND_INCOMPLETE] = { "incomplete", FINDING_INCOMPLETE },
	[FOUND_UNTRACED] = { "untraced", FINDING_WARNING },
	[FOUND_RECORDER_WARNING] = { "recorder_warning", FINDING_WARNING },
	[FOUND_MISSED_FREES] = { "missed_frees", FINDING_WARNING },
	[FOUND_PEAK_RANGE] = { "peak_range", FINDING_WARNING },
	[FOUND_NO_MATCH] = { "no_match", FINDING_WARNING },
	[FOUND_LOST] = { "lost", FINDING_HINT },
	[FOUND_GROWING] = { "growing", FINDING_HINT },
	[FOUND_HIDDEN_POOL] = { "hidden_pool", FINDING_HINT },
	[FOUND_UNNAMED_JIT] = { "unnamed_jit", FINDING_HINT },
	[FOUND_RSS_GAP] = { "rss_gap", FINDING_HINT },
	[FOUND_TRIM_CHURN] = { "trim_churn", FINDING_HINT },
	[FOUND_MMAP_CHURN] = { "mmap_churn", FINDING_HINT },
	[FOUND_UNTOUCHED] = { "untouched", FINDING_HINT },
	[FOUND_REGROWTH] = { "regrowth", FINDING_HINT },
	[FOUND_RUNTIME_LEAK] = { "runtime_leak", FINDING_HINT },
	[FOUND_TURNOVER] = { "turnover", FINDING_NOTE },
	[FOUND_MAPPINGS] = { "mappings", FINDING_HINT },
	[FOUND_FEW_ALLOCATIONS] = { "few_allocations", FINDING_HINT },
	[FOUND_KILLED] = { "killed", FINDING_WARNING },
	[FOUND_TUNABLE] = { "tunable", FINDING_WARNING },
	[FOUND_BAD_SUPPRESSION] = { "bad_suppression", FINDING_WARNING },
	[FOUND_UNKNOWN_RUNTIME] = { "unknown_runtime", FINDING_WARNING },
	[FOUND_WRAPPER] = { "wrapper", FINDING_NOTE },
	[FOUND_NOT_CHECKED] = { "not_checked", FINDING_NOTE },
	[FOUND_LEAK_CHECK] = { "leak_check", FINDING_NOTE },
	[FOUND_MOMENT] = { "moment", FINDING_NOTE },
	[FOUND_KERNEL_CALLS] = { "kernel_calls", FINDING_NOTE },
	[FOUND_FILTERED] = { "filtered", FINDING_NOTE },
	[FOUND_SAMPLED] = { "sampled", FINDING_NOTE },
	[FOUND_WINDOW] = { "window", FINDING_NOTE },
	[FOUND_DETACHED] = { "detached", FINDING_NOTE },
	[FOUND_SUMMED] = { "summed", FINDING_NOTE },
	[FOUND_MAPPED_LEDGER] = { "mapped_ledger", FINDING_NOTE },
	[FOUND_MIXED_RECORDERS] = { "mixed_recorders", FINDING_NOTE },
	[FOUND_RECORDER_NOTE] = { "recorder_note", FINDING_NOTE },
	[FOUND_MISSING_NAMES] = { "missing_names", FINDING_HINT },
};

const char *finding_code_name(enum finding_code code)
{
	return codes[code].name;
}

const char *finding_level_name(enum finding_level level)
{
	static const char *const names[] = { "incomplete", "warning", "note", "hint" };

	return names[level];
}

void finding_add_ranked(struct report *report, enum finding_code code, const struct site *site, int64_t stake,
                        const char *format, ...)
{
	char text[4096];

	assert(codes[code].name);
	FORMAT_ARGUMENTS(text, format);

	struct finding finding = { codes[code].level, code, site, report_format(report, "%s", text), stake };

	vec_push(&report->findings, finding);
}

/* Equals keep the order in which they were added. */
static int by_importance(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;

	return COMPARE(a->code, b->code) ?: COMPARE(b->stake, a->stake) ?: COMPARE(a, b);
}

static void sort_by_importance(struct report *report)
{
	VEC(struct finding *) order = { 0 };
	__typeof__(report->findings) sorted = { 0 };

	vec_for(finding, &report->findings)
		vec_push(&order, finding);
	vec_sort(&order, by_importance);
	vec_for(finding, &order)
		vec_push(&sorted, **finding);
	vec_free(&order);
	vec_free(&report->findings);
	report->findings = sorted;
}

/* A trace of format 1 has only the recorder's words for it. The last stands for remarks that found no room. */
static bool tells_of_untraced_process(const char *note)
{
	static const char *const phrases[] = { " was not traced: ", ", whose allocations cannot be traced",
		                               " not reach the recorder", "more remarks than a trace keeps" };

	for (size_t i = 0; i < LENGTH(phrases); i++)
		if (strstr(note, phrases[i]))
			return true;
	return false;
}

static enum finding_code code_of_note(enum note_level level, const char *text)
{
	if (level == NOTE_WARNING)
		return tells_of_untraced_process(text) ? FOUND_UNTRACED : FOUND_RECORDER_WARNING;
	return level == NOTE_INCOMPLETE ? FOUND_INCOMPLETE : FOUND_RECORDER_NOTE;
}

static void add_gaps(struct report *report, const struct catalog *catalog, const char *side)
{
	vec_for(note, &catalog->notes) {
		const char *text = catalog_text(catalog, note->text);
		enum finding_code code = code_of_note(note->level, text);

		finding_add(report, code, "%s%s", side, text);
		if (code == FOUND_UNTRACED)
			vec_push(&report->untraced, vec_last(&report->findings)->text);
	}
	if (catalog->lost_events > 0)
		finding_add(report, FOUND_INCOMPLETE,
		            "%s%s events were lost while recording, so counts may be too low and leaks too high.", side,
		            format_count((int64_t)catalog->lost_events).text);
	if (catalog->missed_frees > 0)
		finding_add(
			report, FOUND_MISSED_FREES,
			"%s%s blocks were freed without xtrack seeing it. Each counts as live until its address was "
			"used again.",
			side, format_count((int64_t)catalog->missed_frees).text);
}

static void add_peak_range(struct report *report, const struct profile *profile, const char *side)
{
	const struct ledger *ledger = &profile->ledgers[report->options.ledger];

	if (ledger->unseen_peak_bytes > 0)
		finding_add(report, FOUND_PEAK_RANGE,
		            "%sUnder these filters the peak is at least %s, and may be up to %s more: the trace does "
		            "not keep "
		            "the order of events where threads were busiest. For the exact figure, record with "
		            "--exact-order.",
		            side, format_bytes(ledger->totals.peak_bytes).text,
		            format_bytes(ledger->unseen_peak_bytes).text);
}

static void add_endings(struct report *report, const struct profile *profile, const char *side)
{
	const struct catalog *catalog = &profile->catalog;
	size_t killed = 0, detached = 0;

	for (size_t id = 0; id < catalog->processes.count; id++) {
		const struct process *process = &catalog->processes.items[id];
		const char *command = profile == &report->profile ? report_process_title(report, id)
		                                                  : catalog_text(catalog, process->command);

		if (!profile->selected_processes.items[id])
			continue;
		detached += process->ending == ENDED_DETACHED;
		if (process->ending == ENDED_SIGNAL && ++killed <= MAX_ENDINGS)
			finding_add(report, FOUND_KILLED,
			            "%sProcess %u (%.*s%s) was ended by %s. All that it held then counts as leaked.",
			            side, process->pid, COMMAND_BYTES, command,
			            strlen(command) > COMMAND_BYTES ? "..." : "", process_ending_text(process).text);
	}
	if (killed > MAX_ENDINGS)
		finding_add(report, FOUND_KILLED, "%s%zu more processes were ended by signals.", side,
		            killed - MAX_ENDINGS);
	if (catalog->windowed)
		finding_add(
			report, FOUND_WINDOW,
			"%sThe trace covers a window of the run. Older blocks are in no figure, and \"leaked\" means "
			"allocated in the window and still live at its end.",
			side);
	if (profile->ends_early)
		finding_add(report, FOUND_MOMENT, "%sThe figures are as of %s, so \"leaked\" is what was live then.",
		            side, format_duration(profile->duration_ms).text);
	else if (detached > 0)
		finding_add(
			report, FOUND_DETACHED,
			"%sThe recording ended while the program ran on (detached), so \"leaked\" includes blocks that "
			"were simply in use then. Growth is the better sign of a leak.",
			side);
}

/* Settings that had no effect, or one that the user may not expect. */
static void add_tunable_warnings(struct report *report, const struct profile *profile, const char *side)
{
	AUTO_FREE tunable_rows rows = tunable_rows_of(profile);
	struct names seen = { 0 };

	vec_for(row, &rows)
		names_intern(&seen, row->warning);
	for (name_id id = 1; id < names_count(&seen) && id <= MAX_TUNABLE_WARNINGS; id++) {
		const char *warning = names_text(&seen, id);

		finding_add(report, FOUND_TUNABLE, "%s%s%s", side, warning,
		            warning[strlen(warning) - 1] == '?' ? "" : ".");
	}
	if (names_count(&seen) > MAX_TUNABLE_WARNINGS + 1)
		finding_add(report, FOUND_TUNABLE, "%s%zu more warnings about tunables are left out.", side,
		            names_count(&seen) - MAX_TUNABLE_WARNINGS - 1);
	names_destroy(&seen);
}

static void add_filter(struct report *report)
{
	AUTO_FREE char *text = filter_as_flags(&report->options.request.filter);

	if (!*text)
		return;
	finding_add(report, FOUND_FILTERED,
	            "The figures, totals included, count only the blocks chosen by %s. RSS is that of whole processes.",
	            text);
	if (report->ledger->totals.allocations == 0 && report->totals_before.allocations == 0)
		finding_add(report, FOUND_NO_MATCH, "No block passes the filters, so every cost is 0.");
}

static void add_reading_notes(struct report *report)
{
	if (report->sampled)
		finding_add(report, FOUND_SAMPLED,
		            "The figures are estimates from one sample per %s allocated, with errors at %d%% "
		            "confidence. The "
		            "peak is biased upward, and temporary allocations are unknown.",
		            format_bytes((int64_t)report->sample_bytes).text, REPORT_CONFIDENCE_PERCENT);
	if (report->run_count > 1)
		finding_add(report, FOUND_SUMMED, "%zu traces are added up, so the peak is the sum of their peaks.",
		            report->run_count);
	if (report->options.ledger == LEDGER_MAPPED)
		finding_add(report, FOUND_MAPPED_LEDGER,
		            "This is the mapped ledger: the program's own brk and its anonymous and shared memory, "
		            "touched or not.");
	if (report->is_diff && report->profile.from_heaptrack != report->baseline.from_heaptrack)
		finding_add(
			report, FOUND_MIXED_RECORDERS,
			"One side was recorded by heaptrack, which counts temporaries across threads, follows no child "
			"process and adds the C++ runtime's blocks to every program.");
	add_filter(report);
}

void findings_collect(struct report *report)
{
	add_gaps(report, &report->profile.catalog, "");
	add_peak_range(report, &report->profile, "");
	add_endings(report, &report->profile, "");
	if (report->is_diff) {
		add_gaps(report, &report->baseline.catalog, "Baseline: ");
		add_peak_range(report, &report->baseline, "Baseline: ");
		add_endings(report, &report->baseline, "Baseline: ");
	}
	add_tunable_warnings(report, &report->profile, "");
	if (report->is_diff)
		add_tunable_warnings(report, &report->baseline, "In the baseline, ");
	add_reading_notes(report);
	for (size_t i = 0; i < report->options.alloc_functions.count; i++)
		if (!report->internals->alloc_function_used[i])
			finding_add(report, FOUND_NO_MATCH, "--alloc-fn %s matches no function or module in the trace.",
			            report->options.alloc_functions.items[i]);
	for (size_t i = 0; i < report->options.own_code.count; i++)
		if (!report->internals->own_code_used[i])
			finding_add(report, FOUND_NO_MATCH,
			            "--own-code %s matches no source file or module in the trace.",
			            report->options.own_code.items[i]);
	if (report->options.request.at.set && !report->profile.ends_early)
		finding_add(report, FOUND_MOMENT, "The recording ended at %s, before --at.",
		            format_duration(report->profile.duration_ms).text);
	budgets_add_findings(report);
	lost_add_findings(report);
	hints_collect(report);
	sort_by_importance(report);
}
