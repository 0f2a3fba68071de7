/* How functions, places and processes are named for a reader. */
#include <string.h>

#include "analyzer/model/internals.h"
#include "analyzer/read/function_name.h"
#include "common/protocol/limits.h"

enum { MAX_NAME_BYTES = 60, NAMED_TWINS = 2 };

name_id derived_name(const struct report *report, name_id function, enum name_form form)
{
	static const unsigned parts[FORM_COUNT] = { NAME_SIGNATURE, 0, NAME_TEMPLATES };
	struct report_internals *internals = report->internals;
	name_id derived = idmap_get(&internals->derived_names[form], function);

	if (derived || !function)
		return derived;

	AUTO_FREE char *text = function_name_reduce(names_text(internals->names, function), parts[form]);

	derived = *text ? names_intern(internals->names, text) : function;
	idmap_put(&internals->derived_names[form], function, derived);
	return derived;
}

/* Instances of one template need no mention, and neither do the many aliases in a runtime. */
static void add_twin(const struct report *report, const struct observation *twin, const struct idmap *user_functions)
{
	struct report_internals *internals = report->internals;
	name_id brief = derived_name(report, twin->other_name, FORM_BRIEF);

	if (!idmap_get(user_functions, twin->name) || brief == derived_name(report, twin->name, FORM_BRIEF))
		return;

	word_list *twins = vec_item_for(&internals->twins, &internals->twins_of_function, twin->name, (word_list){ 0 });
	const char *name = names_text(internals->names, brief);

	vec_for(known, twins)
		if (*known == name)
			return;
	if (twins->count < LIMIT_INLINED_FRAMES)
		vec_push(twins, name);
}

void names_prepare(struct report *report)
{
	const struct catalog *catalog = &report->profile.catalog;
	AUTO_IDMAP user_functions = { 0 };

	for (uint32_t id = 0; id < catalog->frames.count; id++) {
		const struct frame *frame = &catalog->frames.items[id];

		/* A script's names, such as "<module>", are not C++. */
		for (int form = 0; form < FORM_COUNT && frame->module == 0 && frame->symbol_count > 0; form++) {
			struct symbol symbol = catalog->symbols.items[frame->first_symbol];

			report->internals->has_script_frames |= symbol.file != 0;
			if (symbol.file && symbol.function)
				idmap_put(&report->internals->derived_names[form], symbol.function, symbol.function);
		}
		if (frame->symbol_count > 0 && is_users(frame_symbol_kind(report, id, frame->symbol_count - 1)))
			idmap_put(&user_functions,
			          catalog->symbols.items[frame->first_symbol + frame->symbol_count - 1].function, 1);
	}
	report->internals->titles = report_table(report, catalog->processes.count + 1, sizeof(name_id));
	vec_for(seen, &catalog->observations) {
		if (seen->kind == OBSERVED_TWIN)
			add_twin(report, seen, &user_functions);
		else if (seen->kind == OBSERVED_TITLE)
			report->internals->titles[seen->process] = seen->name;
	}
}

const char *report_process_title(const struct report *report, enum process_id process)
{
	const struct catalog *catalog = &report->profile.catalog;

	return catalog_text(catalog, report->internals->titles[process] ?: catalog->processes.items[process].command);
}

word_list report_twins(const struct report *report, name_id function)
{
	uint32_t number = idmap_get(&report->internals->twins_of_function, function);

	return number ? report->internals->twins.items[number - 1] : (word_list){ 0 };
}

static const char *with_twins(const struct report *report, name_id function, name_id shown)
{
	const char *name = names_text(report->internals->names, shown);
	word_list twins = report_twins(report, function);

	for (size_t i = 0; i < MIN(twins.count, (size_t)NAMED_TWINS); i++)
		name = report_format(report, "%s or %s", name, twins.items[i]);
	return twins.count > NAMED_TWINS ? report_format(report, "%s or others", name) : name;
}

const char *report_short_name(const struct report *report, name_id function)
{
	return with_twins(report, function,
	                  report->options.full_templates ? function : derived_name(report, function, FORM_SHORT));
}

const char *report_brief_name(const struct report *report, name_id function)
{
	enum name_form form = report->options.full_templates ? FORM_MATCHED : FORM_BRIEF;

	return with_twins(report, function, derived_name(report, function, form));
}

const char *report_fitted_name(const struct report *report, const char *name, size_t bytes)
{
	return strlen(name) <= bytes ? name : report_keep(report, function_name_fit(name, bytes));
}

const char *report_frame_words(const struct report *report, const struct display_frame *frame)
{
	const char *name = report_fitted_name(report, report_brief_name(report, frame->function_id), MAX_NAME_BYTES);

	if (*frame->file && frame->line)
		return report_format(report, "%s at %s:%u", name, basename(frame->file), frame->line);
	if (*frame->file)
		return report_format(report, "%s at %s", name, basename(frame->file));
	if (*frame->module && !frame->nameless)
		return report_format(report, "%s in %s", name, basename(frame->module));
	return name;
}
