/* The resident section as text and as JSON. */
#include <inttypes.h>

#include "analyzer/render/json_site.h"
#include "analyzer/sections/resident.h"

enum { LABEL_COLUMNS = 18, SIZE_COLUMNS = 10 };

static const char *const moment_names[MOMENT_COUNT] = { "peak", "end" };

static void print_size(struct text *text, enum text_style style, uint64_t bytes)
{
	text_print(text, style, "%*s", SIZE_COLUMNS, format_bytes((int64_t)bytes).text);
}

static void print_subject(struct text *text, const struct report *report, const struct resident_split *split)
{
	if (report->profile.catalog.processes.count < 2)
		return;
	text_paragraph(text, STYLE_PLAIN, "", "Process %" PRIu32 ": %s", split->process->pid,
	               catalog_text(&report->profile.catalog, split->process->command));
	if (split->process_count > 1)
		text_paragraph(text, STYLE_PLAIN, "", "It is the largest of %zu. --process PID shows another.",
		               split->process_count);
}

/* PART_COUNT stands for the whole RSS. */
static uint64_t bytes_of(const struct resident_split *split, int moment, int part)
{
	return part == PART_COUNT ? split->rss_bytes[moment] : split->at[moment]->part_bytes[part];
}

static void print_part(struct text *text, const struct resident_section *section, int part)
{
	text_print(text, STYLE_NAME, "  %-*s", LABEL_COLUMNS,
	           part == PART_COUNT ? "RSS" : resident_part_names[part].label);
	for (int moment = 0; moment < MOMENT_COUNT; moment++) {
		uint64_t bytes = bytes_of(&section->split, moment, part);

		print_size(text, STYLE_COST, bytes);
		if (section->before.process)
			print_size(text, STYLE_PLAIN, bytes - bytes_of(&section->before, moment, part));
	}
	if (part != PART_COUNT && !section->before.process)
		text_print(text, STYLE_FAINT, "  %s", resident_part_names[part].meaning);
	text_end_line(text);
}

static void print_parts(struct text *text, const struct resident_section *section)
{
	int change_columns = section->before.process ? SIZE_COLUMNS : 0;

	text_print(text, STYLE_PLAIN, "  %*s", LABEL_COLUMNS, "");
	for (int moment = 0; moment < MOMENT_COUNT; moment++)
		text_print(text, STYLE_FAINT, "%*s%*s", SIZE_COLUMNS, moment_names[moment], change_columns,
		           change_columns ? "change" : "");
	text_end_line(text);
	text_print(text, STYLE_FAINT, "  %-*s", LABEL_COLUMNS, "at");
	for (int moment = 0; moment < MOMENT_COUNT; moment++)
		text_print(text, STYLE_FAINT, "%*s", SIZE_COLUMNS + moment * change_columns,
		           format_duration(section->split.at[moment]->time_ms).text);
	text_end_line(text);
	for (int part = 0; part <= PART_COUNT; part++)
		print_part(text, section, part);
}

static void print_pinning(struct text *text, const struct report *report, const struct resident_section *section,
                          size_t limit)
{
	if (MIN(section->pinning.count, limit) == 0)
		return;
	text_end_line(text);
	text_print(text, STYLE_PLAIN,
	           "Free heap pinned at the %s by the live blocks of:", moment_names[section->focus]);
	text_end_line(text);
	for (size_t i = 0; i < MIN(section->pinning.count, limit); i++) {
		print_size(text, STYLE_COST, section->pinning.items[i].pinned_bytes);
		text_print(text, STYLE_PLAIN, "  ");
		text_frame(text, report, &section->pinning.items[i].site->where, SIZE_COLUMNS + 2);
	}
}

static void print_advice(struct text *text, const struct resident_section *section)
{
	if (section->advice.count > 0)
		text_end_line(text);
	vec_for(advice, &section->advice) {
		if (advice->setting) {
			text_print(text, STYLE_HINT, "try: ");
			text_print(text, STYLE_NAME, "GLIBC_TUNABLES=%s", advice->setting);
			text_end_line(text);
		}
		text_paragraph(text, STYLE_HINT, advice->setting ? "     " : "try: ", "%s", advice->text);
	}
}

static void print_libraries(struct text *text, const struct resident_section *section, size_t limit)
{
	size_t shown = MIN(section->libraries.count, limit);

	if (shown == 0)
		return;
	text_end_line(text);
	text_print(text, STYLE_FAINT, "%*s%*s  library or file", SIZE_COLUMNS, moment_names[MOMENT_PEAK], SIZE_COLUMNS,
	           moment_names[MOMENT_END]);
	text_end_line(text);
	for (size_t i = 0; i < shown; i++) {
		for (int moment = 0; moment < MOMENT_COUNT; moment++)
			print_size(text, STYLE_COST, section->libraries.items[i].resident_bytes[moment]);
		text_print(text, STYLE_PLAIN, "  %s", section->libraries.items[i].path);
		text_end_line(text);
	}
	if (shown < section->libraries.count) {
		text_print(text, STYLE_FAINT, "%*s  and %zu more", MOMENT_COUNT * SIZE_COLUMNS, "",
		           section->libraries.count - shown);
		text_end_line(text);
	}
}

void resident_print_text(struct text *text, const struct report *report, size_t limit)
{
	struct resident_section section;

	resident_section_build(&section, report);
	text_heading(text, "RESIDENT MEMORY");
	if (section.absence) {
		text_paragraph(text, STYLE_PLAIN, "", "%s", section.absence);
	} else {
		print_subject(text, report, &section.split);
		print_parts(text, &section);
		vec_for(caveat, &section.caveats)
			text_paragraph(text, STYLE_HINT, "note: ", "%s", *caveat);
		text_end_line(text);
		vec_for(explanation, &section.explanations)
			text_paragraph(text, STYLE_PLAIN, "", "%s", *explanation);
		print_pinning(text, report, &section, limit);
		print_advice(text, &section);
		print_libraries(text, &section, limit);
	}
	text_end_line(text);
	resident_section_destroy(&section);
}

static void json_split_members(struct json *json, const struct resident_split *split)
{
	json_uint(json, "pid", split->process->pid);
	for (int moment = 0; moment < MOMENT_COUNT; moment++) {
		json_begin_object(json, moment_names[moment]);
		json_uint(json, "rss_bytes", split->rss_bytes[moment]);
		for (int part = 0; part < PART_COUNT; part++)
			json_uint(json, resident_part_names[part].key, split->at[moment]->part_bytes[part]);
		json_end_object(json);
	}
	json_number(json, "peak_at_s", (double)split->at[MOMENT_PEAK]->time_ms / 1000);
	json_number(json, "end_at_s", (double)split->at[MOMENT_END]->time_ms / 1000);
	json_uint(json, "arenas", resident_fact(split->at[MOMENT_END], FACT_ARENA_COUNT));
}

static void json_pinning(struct json *json, const struct report *report, const struct resident_section *section,
                         size_t limit, size_t stack_limit)
{
	enum metric metric = section->focus == MOMENT_PEAK ? METRIC_PEAK : METRIC_LEAKED;

	json_string(json, "pinning_at", moment_names[section->focus]);
	json_begin_array(json, "pinning");
	for (size_t i = 0; i < MIN(section->pinning.count, limit); i++) {
		const struct site *site = section->pinning.items[i].site;

		json_begin_object(json, NULL);
		json_uint(json, "pinned_bytes", section->pinning.items[i].pinned_bytes);
		json_site_members(json, report, site, site->costs.metric[metric] ? metric : METRIC_ALLOCATIONS,
		                  stack_limit);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_libraries(struct json *json, const struct resident_section *section)
{
	json_begin_array(json, "libraries");
	vec_for(library, &section->libraries) {
		json_begin_line(json, NULL);
		json_string(json, "path", library->path);
		json_uint(json, "peak_bytes", library->resident_bytes[MOMENT_PEAK]);
		json_uint(json, "end_bytes", library->resident_bytes[MOMENT_END]);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_sentences(struct json *json, const char *key, char *const *sentences, size_t count)
{
	json_begin_array(json, key);
	for (size_t i = 0; i < count; i++)
		json_string(json, NULL, sentences[i]);
	json_end_array(json);
}

static void json_words(struct json *json, const struct resident_section *section)
{
	json_sentences(json, "explanations", section->explanations.items, section->explanations.count);
	json_begin_array(json, "advice");
	vec_for(advice, &section->advice) {
		json_begin_object(json, NULL);
		json_string(json, "glibc_tunables", advice->setting);
		json_string(json, "text", advice->text);
		json_end_object(json);
	}
	json_end_array(json);
	json_sentences(json, "caveats", section->caveats.items, section->caveats.count);
}

void resident_print_json(struct json *json, const struct report *report, size_t limit, size_t stack_limit)
{
	struct resident_section section;

	resident_section_build(&section, report);
	if (section.absence) {
		json_null(json, "resident");
		return;
	}
	json_begin_object(json, "resident");
	json_split_members(json, &section.split);
	if (section.before.process) {
		json_begin_object(json, "baseline");
		json_split_members(json, &section.before);
		json_end_object(json);
	}
	json_pinning(json, report, &section, limit, stack_limit);
	json_libraries(json, &section);
	json_words(json, &section);
	json_end_object(json);
	resident_section_destroy(&section);
}
