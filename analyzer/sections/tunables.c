/* The section on the tunables that were in effect. In a diff, only those that differ. */
#include <string.h>

#include "analyzer/model/tunable_rows.h"
#include "analyzer/sections/sections.h"
#include "common/tunables/effective.h"

enum { MOST_VALUES_SHOWN = 6 };

/* The values that one name has across the processes. */
struct values {
	const struct tunable_row *rows;
	size_t count;
};

/* One run's settings, which are gone through name by name. */
struct side {
	const char *label; /* in a diff */
	const struct catalog *catalog;
	uint32_t process_count;
	tunable_rows rows;
	size_t next;          /* the first row after `values` */
	struct values values; /* of the name in hand */
};

static struct side side_of(const struct profile *profile, const char *label)
{
	struct side side = { label, &profile->catalog, .rows = tunable_rows_of(profile) };
	size_t kept = 0;

	vec_for(selected, &profile->selected_processes)
		side.process_count += *selected;
	vec_for(row, &side.rows)
		if (strcmp(row->source, SOURCE_IGNORED) != 0)
			side.rows.items[kept++] = *row;
	side.rows.count = kept;
	return side;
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

static const struct tunable_row *next_row(const struct side *side)
{
	return side->next < side->rows.count ? &side->rows.items[side->next] : NULL;
}

static void take_values(struct side *side, const struct tunable_row *name)
{
	side->values = (struct values){ next_row(side), 0 };
	for (; next_row(side) && tunable_rows_compare_names(next_row(side), name) == 0; side->next++)
		side->values.count++;
}

/* Steps to the next name, or in a diff to the next whose settings differ. NULL at the end. */
static const char *next_name(struct section *section, struct side *now, struct side *before)
{
	while (next_row(now) || next_row(before)) {
		const struct tunable_row *a = next_row(now), *b = next_row(before);
		const struct tunable_row *first = !a || (b && tunable_rows_compare_names(b, a) < 0) ? b : a;

		take_values(now, first);
		take_values(before, first);
		if (!section->report->is_diff || values_differ(now->values, before->values))
			return section_format(section, "%.*s", first->name_length, first->name);
	}
	return NULL;
}

/* Fills the value, its source, and which processes have it, unless all those that are selected do. */
static void describe_value(struct section *section, const struct side *side, const struct tunable_row *row,
                           struct cell cells[3])
{
	/* Signed, so that the largest size shows as the -1 that users write. */
	cells[0] = row->text ? NAME_CELL(row->text) : FIGURE_CELL(CELL_NUMBER, row->value);
	cells[0].tone = is_set(row) ? TONE_FIGURE : TONE_PLAIN;
	cells[1] = (struct cell){ CELL_TEXT, is_set(row) ? TONE_PLAIN : TONE_FAINT, .text = row->source };
	if (row->process_count == side->process_count)
		return;
	cells[2] = (struct cell){ CELL_TEXT, .tone = TONE_FAINT };
	cells[2].text =
		row->process_count == 1
			? section_format(section, "in pid %u", side->catalog->processes.items[row->first_process].pid)
			: section_format(section, "in %s processes", format_count(row->process_count).text);
}

/* A name stands only in its first row. */
static void add_values(struct section *section, struct table *table, const struct side *side, const char *name,
                       bool shows_name)
{
	struct values values = side->values;

	for (size_t i = 0; i < MAX(MIN(values.count, MOST_VALUES_SHOWN + 1), 1); i++) {
		uint64_t id = text_row_id(name) + 2 * i + shows_name;
		struct cell *cell =
			&add_row(table, NULL, id, shows_name && i == 0 ? NAME_CELL(name) : EMPTY_CELL)->cells[1];

		if (section->report->is_diff)
			*cell++ = (struct cell){ CELL_TEXT, TONE_FAINT, .text = side->label };
		if (values.count == 0)
			cell[0] = TEXT_CELL("not set");
		else if (i == MOST_VALUES_SHOWN)
			cell[1] = TEXT_CELL(
				section_format(section, "and %zu more; --process picks one", values.count - i));
		else
			describe_value(section, side, &values.rows[i], cell);
	}
}

static void add_value_data(struct section *section, const struct catalog *catalog, const struct tunable_row *row)
{
	if (row->text)
		data_text(section, "value", row->text);
	else
		data_uint(section, "value", row->value);
	data_text(section, "source", row->source);
	data_uint(section, "processes", row->process_count);
	data_uint(section, "first_pid", catalog->processes.items[row->first_process].pid);
	if (*row->warning)
		data_text(section, "warning", row->warning);
}

/* One entry for each value. In a diff, the first also lists the baseline's values. */
static void add_name_data(struct section *section, const char *name, const struct side *now, const struct side *before)
{
	for (size_t i = 0; i < MAX(now->values.count, 1); i++) {
		data_begin(section, DATUM_LINE, NULL);
		data_text(section, "name", name);
		if (i < now->values.count) {
			add_value_data(section, now->catalog, &now->values.rows[i]);
		} else {
			data_text(section, "value", NULL);
			data_text(section, "source", SOURCE_DEFAULT);
		}
		if (section->report->is_diff && i == 0) {
			data_begin(section, DATUM_ARRAY, "baseline");
			for (size_t old = 0; old < before->values.count; old++) {
				data_begin(section, DATUM_LINE, NULL);
				add_value_data(section, before->catalog, &before->values.rows[old]);
				data_end(section);
			}
			data_end(section);
		}
		data_end(section);
	}
}

static void mention_other_allocator(struct section *section)
{
	const struct profile *profile = &section->report->profile;

	for (size_t i = 0; i < profile->catalog.processes.count; i++) {
		const struct process *process = &profile->catalog.processes.items[i];

		if (process->allocator && profile->selected_processes.items[i]) {
			add_prose(section, "In pid %u malloc comes from %s, which ignores glibc.malloc.", process->pid,
			          catalog_text(&profile->catalog, process->allocator));
			return;
		}
	}
}

static struct table *add_tunable_table(struct section *section)
{
	struct table *table = add_table(section, LAYOUT_GRID, NULL);

	add_column(table, "tunable", NULL);
	if (section->report->is_diff)
		add_column(table, "run", NULL);
	table->figure_column = table->columns.count;
	add_column(table, "value", NULL);
	add_column(table, "source", NULL);
	add_column(table, "", NULL);
	table->hides_titles = true;
	return table;
}

static void add_tunables(struct section *section, struct side *now, struct side *before)
{
	bool is_diff = section->report->is_diff;
	bool is_recorded = now->rows.count > 0 && (!is_diff || before->rows.count > 0);
	const char *name = is_recorded ? next_name(section, now, before) : NULL;

	if (!name && !section->was_asked_for)
		return;
	if (is_diff)
		section->heading = "TUNABLES THAT DIFFER";
	if (!is_recorded)
		add_prose(section, "The %s does not record them.", now->rows.count ? "baseline" : "trace");
	else if (!name)
		add_prose(section, "None: both runs had the same settings.");
	data_begin(section, DATUM_ARRAY, "tunables");
	for (struct table *table = name ? add_tunable_table(section) : NULL; name;
	     name = next_name(section, now, before)) {
		if (is_diff)
			add_values(section, table, before, name, true);
		add_values(section, table, now, name, !is_diff);
		add_name_data(section, name, now, before);
	}
	data_end(section);
	mention_other_allocator(section);
}

/* A diff of runs under different settings has this section unasked. */
void build_tunables(struct section *section)
{
	const struct report *report = section->report;

	if (!section->was_asked_for && !report->is_diff)
		return;

	struct side now = side_of(&report->profile, "after"), before = side_of(&report->baseline, "before");

	add_tunables(section, &now, &before);
	vec_free(&now.rows);
	vec_free(&before.rows);
}
