/* Writes a document as text, between heaptrack_print's opening and closing lines. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "analyzer/render/formats.h"
#include "analyzer/render/text_table.h"
#include "common/base/escape.h"

enum { COMMAND_COLUMNS = TEXT_COLUMNS - sizeof("Debuggee command begins:"), BRIEF_LINES = 150 };

static bool is_long(const char *command)
{
	AUTO_FREE char *escaped = escape_text(command);

	return strlen(escaped) > COMMAND_COLUMNS;
}

/* Scripts read the whole command, so a long one is given again after the first screen. */
static void print_command(struct text *text, const char *label, const char *command, bool is_first_screen)
{
	if (!command || (!is_first_screen && !is_long(command)))
		return;

	AUTO_FREE char *shown = escape_text(command);
	bool is_cut = is_first_screen && is_long(command);
	size_t length = is_cut ? COMMAND_COLUMNS - strlen("...") : strlen(shown);

	while ((shown[length] & 0xc0) == 0x80)
		length--;
	text_print(text, STYLE_PLAIN, "%s command %s: ", label, is_cut ? "begins" : "was");
	text_print(text, STYLE_NAME, "%.*s%s", (int)length, shown, is_cut ? "..." : "");
	text_end_line(text);
}

static void print_verdict(struct text *text, const struct paragraph *paragraph)
{
	AUTO_FREE char *label = xasprintf("  %-10s", paragraph->label);
	AUTO_FREE char *words = xasprintf("%s: %s", paragraph->code, paragraph->text);

	for (char *letter = label; *letter && paragraph->tone == TONE_BAD; letter++)
		*letter = (char)toupper(*letter);
	text_paragraph(text, style_of_tone(paragraph->tone), label, words);
}

/* What is to be typed has a line of its own, so that it is never wrapped. */
static void print_paragraph(struct text *text, const struct paragraph *paragraph)
{
	enum text_style style = style_of_tone(paragraph->tone);
	AUTO_FREE char *label = paragraph->label ? xasprintf("%s: ", paragraph->label) : xstrdup("  ");

	if (paragraph->code) {
		text_print(text, style, "%s", label);
		text_print(text, STYLE_NAME, "%s", paragraph->code);
		text_end_line(text);
		for (char *letter = label; *letter; letter++)
			*letter = ' ';
	}
	text_paragraph(text, style, label, paragraph->text);
}

static void print_section(struct text *text, const struct section *section)
{
	if (section->heading) {
		text_print(text, STYLE_HEADING, "%s", section->heading);
		text_end_line(text);
	}
	vec_for(block, &section->blocks) {
		if (block->follows_gap)
			text_end_line(text);
		if (block->table)
			text_table(text, block->table);
		else
			(block->paragraph.is_verdict ? print_verdict : print_paragraph)(text, &block->paragraph);
	}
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

static void print_place(struct text *text, const struct document *document, enum section_place place)
{
	bool follows = place != PLACE_FIRST_SCREEN;

	vec_for(section, &document->sections) {
		if (section->blocks.count == 0 || section->type->place != place)
			continue;
		if (follows && place != PLACE_APPENDIX)
			text_end_line(text);
		print_section(text, section);
		follows = true;
	}
}

static void print_report(struct text *text, const struct section_options *options)
{
	struct document document;

	document_build(&document, text->report, options);
	print_command(text, "Debuggee", document.command, true);
	print_command(text, "Baseline", document.baseline_command, true);
	print_place(text, &document, PLACE_FIRST_SCREEN);
	if (!options->summary_only) {
		if (is_long(document.command) || is_long(document.baseline_command ?: ""))
			text_end_line(text);
		print_command(text, "Debuggee", document.command, false);
		print_command(text, "Baseline", document.baseline_command, false);
		print_place(text, &document, PLACE_LEAD);
		print_place(text, &document, PLACE_BODY);
		text_end_line(text);
		print_closing_lines(text, text->report);
		print_place(text, &document, PLACE_APPENDIX);
	}
	document_destroy(&document);
}

/* Without the sections that the user asked for, which may take what room they need. */
static size_t count_lines(struct text text, struct section_options options)
{
	AUTO_FREE char *printed = NULL;
	size_t size = 0, count = 0;

	for (size_t i = 0; i < section_type_count; i++)
		options.shown[i] &= section_types[i].is_default;
	if (!(text.out = open_memstream(&printed, &size)))
		memory_exhausted();
	print_report(&text, &options);
	fclose(text.out);
	for (size_t i = 0; i < size; i++)
		count += printed[i] == '\n';
	return count;
}

void write_text_report(FILE *out, const struct report *report, const struct section_options *options)
{
	static const struct {
		size_t entries, paths, depth;
	} shorter[] = { { 8, 3, 2 }, { 5, 2, 2 }, { 5, 1, 2 }, { 5, 1, 1 }, { 4, 1, 1 }, { 3, 1, 1 }, { 2, 1, 1 } };
	struct text text = text_on(out, report);
	struct section_options fitted = *options;

	/* A report that is several times too long skips steps, since it is slow to lay out. */
	for (size_t step = 0, lines; options->is_brief && !options->summary_only && step < LENGTH(shorter) &&
	                             (lines = count_lines(text, fitted)) > BRIEF_LINES;
	     step++) {
		step = MIN(step + MIN(lines / BRIEF_LINES - 1, 2), LENGTH(shorter) - 1);
		fitted.entry_limit = shorter[step].entries;
		fitted.path_limit = shorter[step].paths;
		fitted.path_depth = shorter[step].depth;
	}
	print_report(&text, &fitted);
}
