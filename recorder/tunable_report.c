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
	const char *text = catalog_text(catalog, setting.warning);
	uint64_t key = hash_bytes(0, text, strlen(text));

	if (!setting.warning || !report->warn || idmap_get(&report->warned, key) ||
	    report->warned.count >= MOST_WARNINGS_PRINTED)
		return;
	idmap_put(&report->warned, key, 1);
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

static struct tunable_setting carried(struct tunable_setting setting, struct catalog *to, const struct catalog *from)
{
	setting.name = catalog_import_name(to, from, setting.name);
	setting.source = catalog_import_name(to, from, setting.source);
	setting.warning = catalog_import_name(to, from, setting.warning);
	return setting;
}

void tunable_report_carry(struct tunable_report *report, struct catalog *to, const struct catalog *from,
                          const uint32_t *processes)
{
	__typeof__(report->own) own = { 0 };

	vec_for(setting, &from->tunables) {
		if (setting->process != NO_PROCESS && processes[setting->process] == 0)
			continue;
		vec_push(&to->tunables, carried(*setting, to, from));
		vec_last(&to->tunables)->process =
			setting->process == NO_PROCESS ? NO_PROCESS : processes[setting->process] - 1;
	}
	vec_for(setting, &report->common)
		*setting = carried(*setting, to, from);
	vec_extend(&own, to->processes.count);
	for (size_t process = 0; process < report->own.count; process++) {
		if (processes[process] == 0) {
			vec_free(&report->own.items[process]);
			continue;
		}
		vec_for(setting, &report->own.items[process])
			*setting = carried(*setting, to, from);
		own.items[processes[process] - 1] = report->own.items[process];
	}
	vec_free(&report->own);
	report->own = own;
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
