#include "analyzer/model/tunable_rows.h"

#include <string.h>

#include "analyzer/read/translation.h"
#include "common/tunables/effective.h"

/* Common entries lead the table, and there are more of them than glibc has tunables only if most are mistakes. */
enum { MOST_COMMON_ENTRIES = 128 };

typedef VEC(const struct tunable_setting *) setting_list;
typedef VEC(uint32_t) process_list;

static bool is_selected(const struct profile *profile, uint32_t process)
{
	return process >= profile->selected_processes.count || profile->selected_processes.items[process];
}

/* By name, then by process with NO_PROCESS last, then as recorded. */
static int compare_settings(const void *left, const void *right)
{
	const struct tunable_setting *a = *(const struct tunable_setting *const *)left;
	const struct tunable_setting *b = *(const struct tunable_setting *const *)right;

	return COMPARE(a->name, b->name) ?: COMPARE(a->process, b->process) ?: COMPARE(a, b);
}

static setting_list latest_settings(const struct profile *profile)
{
	setting_list list = { 0 };
	size_t kept = 0;

	vec_for(setting, &profile->catalog.tunables)
		if (is_selected(profile, setting->process))
			vec_push(&list, setting);
	vec_sort(&list, compare_settings);
	vec_for(setting, &list) {
		bool replaces = kept > 0 && list.items[kept - 1]->name == (*setting)->name &&
		                list.items[kept - 1]->process == (*setting)->process;

		list.items[replaces ? kept - 1 : kept++] = *setting;
	}
	list.count = kept;
	return list;
}

static void add_row(tunable_rows *rows, const struct catalog *catalog, const struct tunable_setting *setting,
                    uint32_t process_count, uint32_t first_process)
{
	const char *name = catalog_text(catalog, setting->name), *equals = strchrnul(name, '=');

	if (setting->source == 0)
		return;
	vec_push(rows, (struct tunable_row){ .name = name,
	                                     .name_length = (int)(equals - name),
	                                     .text = *equals ? equals + 1 : NULL,
	                                     .source = catalog_text(catalog, setting->source),
	                                     .warning = catalog_text(catalog, setting->warning),
	                                     .value = setting->value,
	                                     .process_count = process_count,
	                                     .first_process = first_process });
}

/* A row for each process's own entry, and one for all the processes that a common entry is left to speak for. */
static tunable_rows ungrouped_rows(const struct catalog *catalog, const setting_list *settings,
                                   const process_list *selected)
{
	tunable_rows rows = { 0 };
	size_t own_count = 0, first_without = 0;

	for (size_t i = 0; i < settings->count; i++) {
		const struct tunable_setting *setting = settings->items[i];

		if (i > 0 && setting->name != settings->items[i - 1]->name)
			own_count = first_without = 0;
		if (setting->process != NO_PROCESS) {
			add_row(&rows, catalog, setting, 1, setting->process);
			own_count++;
			first_without +=
				first_without < selected->count && selected->items[first_without] == setting->process;
		} else if (own_count < selected->count) {
			add_row(&rows, catalog, setting, selected->count - own_count, selected->items[first_without]);
		}
	}
	return rows;
}

int tunable_rows_compare_names(const struct tunable_row *left, const struct tunable_row *right)
{
	enum malloc_tunable_id left_id = malloc_tunable_find((struct slice){ left->name, left->name_length });
	enum malloc_tunable_id right_id = malloc_tunable_find((struct slice){ right->name, right->name_length });

	return COMPARE(left_id, right_id)
	               ?: memcmp(left->name, right->name, MIN(left->name_length, right->name_length))
	               ?: COMPARE(left->name_length, right->name_length);
}

static int compare_rows(const void *left, const void *right)
{
	const struct tunable_row *a = left, *b = right;
	int order = a->name == b->name ? 0 : tunable_rows_compare_names(a, b) ?: strcmp(a->name, b->name);

	return order ?: COMPARE(a->value, b->value) ?: strcmp(a->source, b->source) ?: strcmp(a->warning, b->warning);
}

static void group_rows(tunable_rows *rows)
{
	size_t kept = 0;

	vec_sort(rows, compare_rows);
	vec_for(row, rows) {
		if (kept == 0 || compare_rows(&rows->items[kept - 1], row) != 0) {
			rows->items[kept++] = *row;
			continue;
		}

		struct tunable_row *group = &rows->items[kept - 1];

		group->process_count += row->process_count;
		group->first_process = MIN(group->first_process, row->first_process);
	}
	rows->count = kept;
}

tunable_rows tunable_rows_of(const struct profile *profile)
{
	AUTO_FREE setting_list settings = latest_settings(profile);
	AUTO_FREE process_list selected = { 0 };

	for (uint32_t process = 0; process < profile->catalog.processes.count; process++)
		if (is_selected(profile, process))
			vec_push(&selected, process);

	tunable_rows rows = ungrouped_rows(&profile->catalog, &settings, &selected);

	group_rows(&rows);
	return rows;
}

static void append_for_each(struct catalog *into, struct tunable_setting setting, uint32_t first_process, size_t count)
{
	for (setting.process = first_process; count > 0; count--, setting.process++)
		vec_push(&into->tunables, setting);
}

/* Only the first trace's common entries stay common: a later trace's processes withdraw them, and get their own. */
void tunables_append(struct catalog *into, const struct catalog *from, uint32_t first_process)
{
	struct translation ids = { .to = into, .from = from };
	size_t process_count = from->processes.count;

	for (size_t i = 0; i < MIN(into->tunables.count, MOST_COMMON_ENTRIES); i++)
		if (into->tunables.items[i].process == NO_PROCESS)
			append_for_each(into, (struct tunable_setting){ .name = into->tunables.items[i].name },
			                first_process, process_count);
	for (size_t i = 0; i < from->tunables.count; i++) {
		struct tunable_setting setting = from->tunables.items[i];

		setting.name = import_name(&ids, setting.name);
		setting.source = import_name(&ids, setting.source);
		setting.warning = import_name(&ids, setting.warning);
		if (setting.process != NO_PROCESS)
			append_for_each(into, setting, first_process + setting.process, 1);
		else if (first_process == 0)
			vec_push(&into->tunables, setting);
		else if (i < MOST_COMMON_ENTRIES)
			append_for_each(into, setting, first_process, process_count);
	}
}
