#include "recorder/tunable_report.h"

#include <string.h>

enum { MOST_WARNINGS_PRINTED = 20 };

static const struct tunable_setting *find_setting(const tunable_settings *settings, name_id name)
{
	vec_for(setting, settings)
		if (setting->name == name)
			return setting;
	return NULL;
}

static bool holds_same(const tunable_settings *settings, const struct tunable_setting *setting)
{
	const struct tunable_setting *held = find_setting(settings, setting->name);

	return held && held->value == setting->value && held->source == setting->source &&
	       held->warning == setting->warning;
}

static void append(struct tunable_report *report, struct catalog *catalog, enum process_id process,
                   struct tunable_setting setting)
{
	setting.process = process;
	vec_push(&catalog->tunables, setting);
	if (!setting.warning || !report->warn || idmap_get(&report->warned, setting.warning) ||
	    report->warned.count >= MOST_WARNINGS_PRINTED)
		return;
	idmap_put(&report->warned, setting.warning, 1);
	report->warn(report->context, catalog_text(catalog, setting.warning));
}

/* Returns whether there was any change. */
static bool append_changes(struct tunable_report *report, struct catalog *catalog, enum process_id process,
                           const tunable_settings *before, const tunable_settings *now)
{
	size_t count = catalog->tunables.count;

	vec_for(setting, now)
		if (!holds_same(before, setting))
			append(report, catalog, process, *setting);
	vec_for(setting, before)
		if (!find_setting(now, setting->name))
			append(report, catalog, process, (struct tunable_setting){ .name = setting->name });
	return catalog->tunables.count > count;
}

/* Works on a copy, because the process may still be able to write to the original. */
static bool interpret(struct tunable_report *report, struct names *names, const void *description, size_t size,
                      tunable_settings *settings)
{
	struct {
		struct tunable_description facts;
		char strings[TUNABLE_DESCRIPTION_BYTES - sizeof(struct tunable_description) + 1];
	} copy;
	AUTO_FREE VEC(char *) variables = { 0 };

	if (size < sizeof(copy.facts) || size > TUNABLE_DESCRIPTION_BYTES)
		return false;
	*(char *)mempcpy(&copy, description, size) = '\0';
	for (char *next = copy.strings; next < (char *)&copy + size; next += strlen(next) + 1)
		vec_push(&variables, next);
	vec_push(&variables, NULL);
	*settings = tunables_in_effect(&copy.facts, variables.items, &report->loader, names);
	return true;
}

bool tunable_report_update(struct tunable_report *report, struct catalog *catalog, enum process_id process,
                           const void *description, size_t size)
{
	tunable_settings now;

	if (!interpret(report, &catalog->names, description, size, &now))
		return false;
	vec_extend(&report->own, (size_t)process + 1);

	bool is_first = report->common.count == 0;
	tunable_settings *kept = is_first ? &report->common : &report->own.items[process];

	if (append_changes(report, catalog, is_first ? NO_PROCESS : process, kept->count ? kept : &report->common,
	                   &now)) {
		vec_free(kept);
		*kept = now;
	} else {
		vec_free(&now);
	}
	return true;
}

void tunable_report_destroy(struct tunable_report *report)
{
	vec_for(settings, &report->own)
		vec_free(settings);
	vec_free(&report->own);
	vec_free(&report->common);
	idmap_destroy(&report->warned);
	loader_list_destroy(&report->loader);
}
