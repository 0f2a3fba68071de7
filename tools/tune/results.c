#include "tools/tune/results.h"

#include <math.h>
#include <string.h>

#include "common/base/escape.h"
#include "common/base/json.h"
#include "common/base/units.h"

enum { JSON_SCHEMA = 1, FIGURE_WIDTH = 9 };

#define NOTABLE_CHANGE 0.05

const char *const goal_names[GOAL_COUNT] = { "memory", "time" };

static const char *const verdict_names[VERDICT_COUNT] = {
	[VERDICT_UNTRIED] = "not judged", [VERDICT_BASELINE] = "baseline", [VERDICT_FAILED] = "failed",
	[VERDICT_NO_GAIN] = "no gain",    [VERDICT_TOO_SLOW] = "too slow", [VERDICT_UNCONFIRMED] = "not confirmed",
	[VERDICT_NOISE] = "within noise", [VERDICT_BETTER] = "better",     [VERDICT_BEST] = "best",
};

static struct short_text format_size(double bytes)
{
	return format_bytes(llround(bytes));
}

static struct short_text format_faults(double count)
{
	return format_count(llround(count));
}

static struct short_text format_seconds(double seconds)
{
	struct short_text out = format_duration(llround(seconds * 1000));

	if (seconds < 0.1)
		snprintf(out.text, sizeof(out.text), "%.1fms", seconds * 1000);
	return out;
}

static const struct {
	const char *heading, *words, *key;
	struct short_text (*format)(double value);
} columns[MEASURE_COUNT] = {
	[MEASURE_PEAK_RSS] = { "PEAK RSS", "peak RSS", "peak_rss_bytes", format_size },
	[MEASURE_MEAN_RSS] = { "MEAN RSS", "mean RSS", "mean_rss_bytes", format_size },
	[MEASURE_TIME] = { "TIME", "time", "time_s", format_seconds },
	[MEASURE_CPU_TIME] = { "CPU", "CPU time", "cpu_s", format_seconds },
	[MEASURE_FAULTS] = { "FAULTS", "page faults", "page_faults", format_faults },
};

static bool was_tried(const struct candidate *candidate)
{
	return candidate->runs.count > 0 || candidate->verdict == VERDICT_FAILED;
}

static void print_row(FILE *out, const struct candidate *candidate, int name_width)
{
	fprintf(out, "%-*s %4zu", name_width, candidate->name, candidate->runs.count);
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
		fprintf(out, " %*s", FIGURE_WIDTH,
		        candidate->runs.count ? columns[measure].format(candidate_median(candidate, measure, 0)).text
		                              : "-");
	fprintf(out, "  %s%s%s\n", verdict_names[candidate->verdict], candidate->failed_run.failure[0] ? ": " : "",
	        candidate->failed_run.failure);
}

static void print_table(FILE *out, const struct search *search)
{
	int name_width = 0;

	vec_for(candidate, &search->candidates)
		if (was_tried(candidate))
			name_width = MAX(name_width, (int)strlen(candidate->name));
	if (name_width == 0)
		return;
	fprintf(out, "%-*s RUNS", name_width, "SETTING");
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
		fprintf(out, " %*s", FIGURE_WIDTH, columns[measure].heading);
	fputs("  VERDICT\n", out);
	vec_for(candidate, &search->candidates)
		if (was_tried(candidate))
			print_row(out, candidate, name_width);
	fputc('\n', out);
}

/* What it costs is shown as plainly as what it gains. */
static void print_changes(FILE *out, const struct candidate *baseline, const struct candidate *best)
{
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
		double before = candidate_median(baseline, measure, baseline->judged_from);
		double after = candidate_median(best, measure, best->judged_from);

		fprintf(out, "  %-12s %*s -> %*s", columns[measure].words, FIGURE_WIDTH,
		        columns[measure].format(before).text, FIGURE_WIDTH, columns[measure].format(after).text);
		if (before > 0 && fabs(after - before) >= before * NOTABLE_CHANGE)
			fprintf(out, "  %+.0f%%", trunc((after / before - 1) * 100));
		fputc('\n', out);
	}
}

static void print_advice(FILE *out, const struct search *search)
{
	const struct candidate *best = search->best;
	const char *value = strchr(best->assignment, '=') + 1;

	fprintf(out, "Best for %s: %s. Medians of %zu fresh runs each (p = %.1g):\n", goal_names[search->goal],
	        best->name, best->runs.count - best->judged_from, best->chance);
	print_changes(out, &search->candidates.items[0], best);
	if (search_output_differs(search, best))
		fputs("The program's output changed under this setting. Check it before you rely on it.\n", out);
	fprintf(out, "\nexport %.*s", (int)(value - best->assignment), best->assignment);
	put_shell_word(out, value);
	fputc('\n', out);
}

void results_print(FILE *out, const struct search *search, bool complete)
{
	bool both = search->searched[GOAL_MEMORY] && search->searched[GOAL_TIME];

	print_table(out, search);
	if (!complete)
		fputs("No recommendation: the search was interrupted.\n", out);
	else if (search->best)
		print_advice(out, search);
	else
		fprintf(out, "No recommendation: no setting saves %s beyond the noise.\n",
		        both ? "memory or time" : goal_names[search->goal]);
}

static void json_candidate_members(struct json *json, const struct search *search, const struct candidate *candidate)
{
	json_string(json, "name", candidate->name);
	json_string(json, "env", candidate->assignment);
	json_string(json, "verdict", verdict_names[candidate->verdict]);
	if (candidate->verdict == VERDICT_FAILED)
		json_string(json, "failure", candidate->failed_run.failure);
	json_uint(json, "runs", candidate->runs.count);
	for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
		double median = candidate_median(candidate, measure, 0);

		if (candidate->runs.count == 0)
			json_null(json, columns[measure].key);
		else if (columns[measure].format == format_seconds)
			json_number(json, columns[measure].key, median);
		else
			json_int(json, columns[measure].key, llround(median));
	}
	json_bool(json, "output_differs", search_output_differs(search, candidate));
}

static void json_best(struct json *json, const struct search *search)
{
	if (!search->best) {
		json_null(json, "best");
		return;
	}
	json_begin_object(json, "best");
	json_candidate_members(json, search, search->best);
	json_string(json, "goal", goal_names[search->goal]);
	json_number(json, "gain", search->best->gain);
	json_end_object(json);
}

void results_print_json(FILE *out, const struct search *search, char *const *command, bool complete)
{
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	json_int(&json, "schema", JSON_SCHEMA);
	json_bool(&json, "complete", complete);
	json_begin_array(&json, "command");
	for (; *command; command++)
		json_string(&json, NULL, *command);
	json_end_array(&json);
	json_begin_array(&json, "goals");
	for (enum goal goal = 0; goal < GOAL_COUNT; goal++)
		if (search->searched[goal])
			json_string(&json, NULL, goal_names[goal]);
	json_end_array(&json);
	json_begin_array(&json, "settings");
	vec_for(candidate, &search->candidates) {
		if (!was_tried(candidate))
			continue;
		json_begin_line(&json, NULL);
		json_candidate_members(&json, search, candidate);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_best(&json, search);
	json_end_object(&json);
}
