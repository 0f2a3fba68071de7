/* Writes a document as text, between heaptrack_print's opening and closing lines. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "analyzer/render/formats.h"
#include "analyzer/render/text_table.h"

static void print_command(struct text *text, const char *label, const char *command)
{
	text_print(text, STYLE_PLAIN, "%s command was: ", label);
	text_print(text, STYLE_NAME, "%s", command);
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

void write_text_report(FILE *out, const struct report *report, const struct section_options *options)
{
	struct text text = text_on(out, report);
	struct document document;

	document_build(&document, report, options);
	print_command(&text, "Debuggee", document.command);
	if (document.baseline_command)
		print_command(&text, "Baseline", document.baseline_command);
	vec_for(section, &document.sections) {
		if (section->blocks.count > 0 && section->type->place != PLACE_APPENDIX) {
			print_section(&text, section);
			text_end_line(&text);
		}
	}
	print_closing_lines(&text, report);
	vec_for(section, &document.sections)
		if (section->blocks.count > 0 && section->type->place == PLACE_APPENDIX)
			print_section(&text, section);
	document_destroy(&document);
}
