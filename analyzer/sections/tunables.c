#include "analyzer/sections/tunables.h"

#include <inttypes.h>
#include <string.h>

#include "analyzer/sections/tunable_rows.h"
#include "common/tunables/effective.h"

enum { NAME_WIDTH = 36, VALUE_WIDTH = 10, SOURCE_WIDTH = 22, MOST_VALUES_PRINTED = 6, MOST_FINDINGS = 10 };

/* The values that one name has across the processes. */
struct values {
	const struct tunable_row *rows;
	size_t count;
};

/* Goes through the names of a report, or in a diff through those whose settings differ. */
struct name_walk {
	tunable_rows rows, baseline_rows;
	size_t next, baseline_next;
	bool is_diff;

	const struct tunable_row *name;
	struct values now, before;
};

static tunable_rows rows_in_effect(const struct profile *profile)
{
	tunable_rows rows = tunable_rows_of(profile);
	size_t kept = 0;

	vec_for(row, &rows)
		if (strcmp(row->source, SOURCE_IGNORED) != 0)
			rows.items[kept++] = *row;
	rows.count = kept;
	return rows;
}

static bool is_set(const struct tunable_row *row)
{
	return strcmp(row->source, SOURCE_DEFAULT) != 0 && strcmp(row->source, SOURCE_DYNAMIC) != 0;
}

static bool same_value(const struct tunable_row *a, const struct tunable_row *b)
{
	return a->value == b->value && strcmp(a->name, b->name) == 0;
}

/* Steps to the next value that was set, skipping repeats. NULL at the end. */
static const struct tunable_row *next_set(struct values *values, const struct tunable_row *previous)
{
	for (; values->count > 0; values->rows++, values->count--)
		if (is_set(values->rows) && !(previous && same_value(values->rows, previous)))
			return values->rows;
	return NULL;
}

static const struct tunable_row *default_of(struct values values)
{
	for (size_t i = 0; i < values.count; i++)
		if (strcmp(values.rows[i].source, SOURCE_DEFAULT) == 0)
			return &values.rows[i];
	return NULL;
}

/* How a value was set makes no difference, and a threshold that malloc moved is an outcome, not a setting. */
static bool values_differ(struct values now, struct values before)
{
	const struct tunable_row *a = default_of(now), *b = default_of(before);

	if (a && b && !same_value(a, b))
		return true;
	a = b = NULL;
	do {
		a = next_set(&now, a);
		b = next_set(&before, b);
	} while (a && b && same_value(a, b));
	return a || b;
}

static struct name_walk walk_begin(const struct report *report)
{
	struct name_walk walk = { .rows = rows_in_effect(&report->profile), .is_diff = report->is_diff };

	if (report->is_diff)
		walk.baseline_rows = rows_in_effect(&report->baseline);
	return walk;
}

static bool is_recorded(const struct name_walk *walk)
{
	return walk->rows.count > 0 && (!walk->is_diff || walk->baseline_rows.count > 0);
}

static struct values take_values(const tunable_rows *rows, size_t *next, const struct tunable_row *name)
{
	size_t first = *next;

	while (*next < rows->count && tunable_rows_compare_names(&rows->items[*next], name) == 0)
		++*next;
	return (struct values){ *next > first ? &rows->items[first] : NULL, *next - first };
}

static bool walk_next(struct name_walk *walk)
{
	while (is_recorded(walk)) {
		bool has_now = walk->next < walk->rows.count,
		     has_before = walk->baseline_next < walk->baseline_rows.count;
		const struct tunable_row *now = has_now ? &walk->rows.items[walk->next] : NULL;
		const struct tunable_row *before = has_before ? &walk->baseline_rows.items[walk->baseline_next] : NULL;

		walk->name = !now || (before && tunable_rows_compare_names(before, now) < 0) ? before : now;
		if (!walk->name)
			break;
		walk->now = take_values(&walk->rows, &walk->next, walk->name);
		walk->before = take_values(&walk->baseline_rows, &walk->baseline_next, walk->name);
		if (!walk->is_diff || values_differ(walk->now, walk->before))
			return true;
	}
	return false;
}

static void walk_end(struct name_walk *walk)
{
	vec_free(&walk->rows);
	vec_free(&walk->baseline_rows);
}

bool tunables_differ(const struct report *report)
{
	struct name_walk walk = walk_begin(report);
	bool differ = report->is_diff && walk_next(&walk);

	walk_end(&walk);
	return differ;
}

/* Says which processes, unless all those that are selected agree. */
static void print_value(struct text *text, const struct catalog *catalog, const struct tunable_row *row, bool agreed)
{
	enum text_style style = is_set(row) ? STYLE_COST : STYLE_PLAIN;
	uint32_t pid = catalog->processes.items[row->first_process].pid;

	/* Signed, so that the largest size shows as the -1 that users write. */
	if (row->text)
		text_print(text, style, "%*s", VALUE_WIDTH, row->text);
	else
		text_print(text, style, "%*" PRId64, VALUE_WIDTH, (int64_t)row->value);
	text_print(text, is_set(row) ? STYLE_PLAIN : STYLE_FAINT, "  %-*s", agreed ? 0 : SOURCE_WIDTH, row->source);
	if (!agreed && row->process_count == 1)
		text_print(text, STYLE_FAINT, " in pid %u", pid);
	else if (!agreed)
		text_print(text, STYLE_FAINT, " in %s processes", format_count(row->process_count).text);
}

static uint32_t count_selected(const struct profile *profile)
{
	uint32_t count = profile->catalog.processes.count;

	vec_for(selected, &profile->selected_processes)
		count -= !*selected;
	return count;
}

struct side {
	const char *label;
	const struct catalog *catalog;
	uint32_t process_count;
};

/* The name is printed with the first value, unless it is NULL. */
static void print_values(struct text *text, const struct side *side, const struct tunable_row *name,
                         struct values values)
{
	for (size_t i = 0; i < MAX(MIN(values.count, MOST_VALUES_PRINTED + 1), 1); i++, name = NULL) {
		text_print(text, STYLE_NAME, "  %-*.*s", NAME_WIDTH, name ? name->name_length : 0,
		           name ? name->name : "");
		text_print(text, STYLE_FAINT, "%s", side->label);
		if (values.count == 0)
			text_print(text, STYLE_PLAIN, "%*s", VALUE_WIDTH, "not set");
		else if (i == MOST_VALUES_PRINTED)
			text_print(text, STYLE_FAINT, "and %zu more; --process picks one", values.count - i);
		else
			print_value(text, side->catalog, &values.rows[i],
			            values.rows[i].process_count == side->process_count);
		text_end_line(text);
	}
}

static void print_other_allocator(struct text *text, const struct profile *profile)
{
	const struct catalog *catalog = &profile->catalog;

	for (size_t i = 0; i < MIN(catalog->processes.count, profile->selected_processes.count); i++) {
		const struct process *process = &catalog->processes.items[i];

		if (process->allocator && profile->selected_processes.items[i]) {
			text_paragraph(text, STYLE_PLAIN, "  ",
			               "In pid %u malloc comes from %s, which ignores glibc.malloc.", process->pid,
			               catalog_text(catalog, process->allocator));
			return;
		}
	}
}

void tunables_print(struct text *text, const struct report *report)
{
	struct name_walk walk = walk_begin(report);
	struct side before = { " before ", &report->baseline.catalog, count_selected(&report->baseline) };
	struct side now = { report->is_diff ? " after  " : "", &report->profile.catalog,
		            count_selected(&report->profile) };
	bool any = false;

	text_heading(text, report->is_diff ? "TUNABLES THAT DIFFER" : "TUNABLES");
	for (; walk_next(&walk); any = true) {
		if (report->is_diff)
			print_values(text, &before, walk.name, walk.before);
		print_values(text, &now, report->is_diff ? NULL : walk.name, walk.now);
	}
	if (!is_recorded(&walk))
		text_paragraph(text, STYLE_PLAIN, "  ", "The %s does not record them.",
		               walk.rows.count ? "baseline" : "trace");
	else if (!any)
		text_paragraph(text, STYLE_PLAIN, "  ", "None: both runs had the same settings.");
	print_other_allocator(text, &report->profile);
	text_end_line(text);
	walk_end(&walk);
}

static void json_value_members(struct json *json, const struct catalog *catalog, const struct tunable_row *row)
{
	if (row->text)
		json_string(json, "value", row->text);
	else
		json_uint(json, "value", row->value);
	json_string(json, "source", row->source);
	json_uint(json, "processes", row->process_count);
	json_uint(json, "first_pid", catalog->processes.items[row->first_process].pid);
	if (*row->warning)
		json_string(json, "warning", row->warning);
}

static void json_baseline(struct json *json, const struct catalog *catalog, struct values values)
{
	json_begin_array(json, "baseline");
	for (size_t i = 0; i < values.count; i++) {
		json_begin_line(json, NULL);
		json_value_members(json, catalog, &values.rows[i]);
		json_end_object(json);
	}
	json_end_array(json);
}

/* One entry for each value. In a diff, the first also lists the baseline's values. */
static void json_name(struct json *json, const struct report *report, const struct name_walk *walk)
{
	char *name = xasprintf("%.*s", walk->name->name_length, walk->name->name);

	for (size_t i = 0; i < MAX(walk->now.count, 1); i++) {
		json_begin_line(json, NULL);
		json_string(json, "name", name);
		if (i < walk->now.count) {
			json_value_members(json, &report->profile.catalog, &walk->now.rows[i]);
		} else {
			json_null(json, "value");
			json_string(json, "source", SOURCE_DEFAULT);
		}
		if (report->is_diff && i == 0)
			json_baseline(json, &report->baseline.catalog, walk->before);
		json_end_object(json);
	}
	free(name);
}

void tunables_json(struct json *json, const struct report *report)
{
	struct name_walk walk = walk_begin(report);

	json_begin_array(json, "tunables");
	while (walk_next(&walk))
		json_name(json, report, &walk);
	json_end_array(json);
	walk_end(&walk);
}

static void add_warnings(struct report *report, const struct profile *profile, const char *prefix)
{
	tunable_rows rows = tunable_rows_of(profile);
	struct names seen = { 0 };

	vec_for(row, &rows)
		names_intern(&seen, row->warning);
	for (name_id id = 1; id < names_count(&seen) && id <= MOST_FINDINGS + 1; id++) {
		const char *warning = names_text(&seen, id);
		char *text = id > MOST_FINDINGS ? xasprintf("%s%zu more warnings about tunables are left out.", prefix,
		                                            names_count(&seen) - id)
		                                : xasprintf("%s%s%s", prefix, warning,
		                                            warning[strlen(warning) - 1] == '?' ? "" : ".");

		vec_push(&report->findings, (struct finding){ FINDING_WARNING, text });
	}
	names_destroy(&seen);
	vec_free(&rows);
}

void tunables_add_findings(struct report *report)
{
	add_warnings(report, &report->profile, "");
	if (report->is_diff)
		add_warnings(report, &report->baseline, "In the baseline, ");
}
