/* The tables of the text report. */
#include <math.h>
#include <string.h>

#include "analyzer/model/breakdown.h"
#include "analyzer/render/text_sections.h"

enum { MIN_TABLE_ROWS = 20, OWNER_COLUMNS = 66, BAR_COLUMNS = 36 };

#define OWNER_FORMAT "%8s %12s %11s %9s %9s  %-11s "

static void print_line(struct text *text, enum text_style style, const char *line)
{
	text_print(text, style, "%s", line);
	text_end_line(text);
}

static void print_command(struct text *text, const char *command)
{
	const char *slash = memrchr(command, '/', strcspn(command, " "));
	size_t columns = TEXT_COLUMNS - OWNER_COLUMNS - 1;

	if (strlen(command) > columns && slash)
		command = slash + 1;
	if (strlen(command) <= columns) {
		text_print(text, STYLE_NAME, "%s", command);
		return;
	}
	for (columns -= strlen("..."); columns > 0 && (command[columns] & 0xc0) == 0x80;)
		columns--;
	text_print(text, STYLE_NAME, "%.*s...", (int)columns, command);
}

static void print_owner(struct text *text, const struct report *report, const struct owner *owner, bool is_thread)
{
	struct short_text id, pid;

	snprintf(pid.text, sizeof(pid.text), "%u", owner->process->pid);
	snprintf(id.text, sizeof(id.text), "%u", is_thread ? owner->tid : owner->process->pid);
	text_print(text, STYLE_PLAIN, OWNER_FORMAT, id.text,
	           format_cost(report, METRIC_ALLOCATIONS, owner->costs.allocations).text,
	           format_cost(report, METRIC_TEMPORARY, owner->costs.temporary).text,
	           format_cost(report, METRIC_PEAK, owner->costs.peak_bytes).text,
	           format_cost(report, METRIC_LEAKED, owner->costs.leaked_bytes).text,
	           is_thread ? pid.text : process_ending_text(owner->process).text);
	print_command(text, owner->name);
	text_end_line(text);
}

static void print_owners(struct text *text, const struct report *report, const struct layout *layout, bool threads)
{
	owner_list owners = threads ? report_threads(report) : report_processes(report);
	ranking shown = top_owners(&owners, MAX(layout->site_limit, (size_t)MIN_TABLE_ROWS));
	size_t allocating = 0;

	vec_for(owner, &owners)
		allocating += owner->allocated;
	if (threads || allocating > 1) {
		text_heading(text, threads ? "THREADS" : "PROCESSES");
		text_print(text, STYLE_FAINT, OWNER_FORMAT "%s", threads ? "tid" : "pid", "allocations", "temporary",
		           threads ? "at peak" : "own peak", "leaked", threads ? "pid" : "ended",
		           threads ? "name" : "command");
		text_end_line(text);
		vec_for(index, &shown)
			print_owner(text, report, &owners.items[*index], threads);
		if (allocating > shown.count)
			text_paragraph(text, STYLE_PLAIN, "  ", "and %zu more, which -n %zu shows",
			               allocating - shown.count, allocating);
		text_end_line(text);
	}
	vec_free(&shown);
	vec_free(&owners);
}

void print_processes(struct text *text, const struct report *report, const struct layout *layout)
{
	print_owners(text, report, layout, false);
}

void print_threads(struct text *text, const struct report *report, const struct layout *layout)
{
	print_owners(text, report, layout, true);
}

static void print_bar(struct text *text, const bucket_list *buckets, int64_t count)
{
	double most = 1;

	vec_for(bucket, buckets)
		most = fmax(most, fabs((double)bucket->count));

	char bar[BAR_COLUMNS * sizeof("█")] = "", *end = bar;

	for (int column = (int)ceil(fabs((double)count) / most * BAR_COLUMNS); column > 0; column--)
		end = stpcpy(end, text->utf8 ? "█" : "#");
	text_print(text, STYLE_COST, "%s%s", *bar ? "  " : "", bar);
	text_end_line(text);
}

void print_histograms(struct text *text, const struct report *report)
{
	bucket_list sizes = report_sizes(report), lifetimes = report_lifetimes(report);
	bool ageless = report->profile.from_heaptrack || report->baseline.from_heaptrack;

	text_heading(text, "ALLOCATION SIZES");
	print_line(text, STYLE_FAINT, "   from bytes       to bytes    allocations  allocated");
	vec_for(bucket, &sizes) {
		text_print(text, STYLE_PLAIN, "%13s %14s %14s %10s", format_count((int64_t)bucket->from).text,
		           format_count((int64_t)bucket->to).text,
		           format_cost(report, METRIC_ALLOCATIONS, bucket->count).text,
		           format_cost(report, METRIC_PEAK, bucket->bytes).text);
		print_bar(text, &sizes, bucket->count);
	}
	text_end_line(text);
	text_heading(text, "LIFETIMES OF FREED BLOCKS");
	print_line(text, STYLE_FAINT,
	           ageless ? "  Unknown: heaptrack does not record them."
	                   : "         from          under         blocks");
	vec_for(bucket, &lifetimes) {
		text_print(text, STYLE_PLAIN, "%13s %14s %14s", format_duration(bucket->from).text,
		           format_duration(bucket->to + 1).text,
		           format_cost(report, METRIC_ALLOCATIONS, bucket->count).text);
		print_bar(text, &lifetimes, bucket->count);
	}
	text_end_line(text);
	vec_free(&sizes);
	vec_free(&lifetimes);
}

void print_suppressions(struct text *text, const struct report *report)
{
	text_heading(text, "Suppressions used:");
	print_line(text, STYLE_FAINT, "         matches           leaked pattern");
	vec_for(use, &report->suppressions) {
		text_print(text, STYLE_PLAIN, "%16lld %16s %s", (long long)use->stacks, format_bytes(use->bytes).text,
		           use->pattern);
		text_print(text, STYLE_FAINT, " (%s)", use->origin);
		text_end_line(text);
	}
}
