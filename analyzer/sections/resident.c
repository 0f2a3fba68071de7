/* The section on resident memory. */
#include "analyzer/model/resident.h"
#include "analyzer/sections/sections.h"

static const char *const moment_names[MOMENT_COUNT] = { "peak", "end" };

static struct cell size_cell(uint64_t bytes)
{
	return (struct cell){ CELL_BYTES, TONE_FIGURE, .value = (int64_t)bytes };
}

static void add_subject(struct section *section, const struct resident_split *split)
{
	const struct catalog *catalog = &section->report->profile.catalog;

	if (catalog->processes.count < 2)
		return;
	add_prose(section, "Process %u: %s", split->process->pid, catalog_text(catalog, split->process->command));
	if (split->process_count > 1)
		add_prose(section, "It is the largest of %zu. --process PID shows another.", split->process_count);
}

/* PART_COUNT stands for the whole RSS. */
static uint64_t bytes_of(const struct resident_split *split, int moment, int part)
{
	return part == PART_COUNT ? split->rss_bytes[moment] : split->at[moment]->part_bytes[part];
}

static void add_parts(struct section *section, const struct resident_analysis *resident)
{
	struct table *table = add_table(section, LAYOUT_GRID, NULL);
	bool compares = resident->before.process;

	add_column(table, "", NULL);
	for (int moment = 0; moment < MOMENT_COUNT; moment++) {
		add_column(table, moment_names[moment], NULL);
		if (compares)
			add_column(table, "change", NULL);
	}
	if (!compares)
		add_column(table, "", NULL);

	struct row *times = add_row(table, NULL, UINT64_MAX, { CELL_TEXT, TONE_FAINT, .text = "at" });

	for (int moment = 0; moment < MOMENT_COUNT; moment++)
		times->cells[1 + moment * (1 + compares)] =
			(struct cell){ CELL_DURATION, TONE_FAINT,
			               .value = (int64_t)resident->split.at[moment]->time_ms };
	for (int part = 0; part <= PART_COUNT; part++) {
		const char *label = part == PART_COUNT ? "RSS" : resident_part_names[part].label;
		struct cell *cell = &add_row(table, NULL, part, TEXT_CELL(label))->cells[1];

		for (int moment = 0; moment < MOMENT_COUNT; moment++) {
			uint64_t bytes = bytes_of(&resident->split, moment, part);

			*cell++ = size_cell(bytes);
			if (compares)
				*cell++ = (struct cell){ CELL_BYTES, .is_change = true,
					                 .value = (int64_t)(bytes - bytes_of(&resident->before, moment,
					                                                     part)) };
		}
		if (!compares && part != PART_COUNT)
			*cell = (struct cell){ CELL_TEXT, TONE_FAINT, .text = resident_part_names[part].meaning };
	}
}

static void add_split_data(struct section *section, const struct resident_split *split)
{
	data_uint(section, "pid", split->process->pid);
	for (int moment = 0; moment < MOMENT_COUNT; moment++) {
		data_begin(section, DATUM_OBJECT, moment_names[moment]);
		data_uint(section, "rss_bytes", split->rss_bytes[moment]);
		for (int part = 0; part < PART_COUNT; part++)
			data_uint(section, resident_part_names[part].key, split->at[moment]->part_bytes[part]);
		data_end(section);
	}
	data_real(section, "peak_at_s", (double)split->at[MOMENT_PEAK]->time_ms / 1000);
	data_real(section, "end_at_s", (double)split->at[MOMENT_END]->time_ms / 1000);
	data_uint(section, "arenas", resident_fact(split->at[MOMENT_END], FACT_ARENA_COUNT));
}

static void add_pinning(struct section *section, const struct resident_analysis *resident, size_t shown)
{
	enum metric metric = resident->focus == MOMENT_PEAK ? METRIC_PEAK : METRIC_LEAKED;

	add_gap(section);
	add_prose(section, "Free heap pinned at the %s by the live blocks of:", moment_names[resident->focus]);

	struct table *table = add_list(section, LAYOUT_ENTRIES, "Site", "Pinned");

	for (size_t i = 0; i < shown; i++) {
		const struct pinning_site *pin = &resident->pinning.items[i];

		add_row(table, NULL, site_row_id(pin->site), SITE_CELL(pin->site), size_cell(pin->pinned_bytes));
		data_begin(section, DATUM_OBJECT, NULL);
		data_uint(section, "pinned_bytes", pin->pinned_bytes);
		add_datum(section, DATUM_SITE, .site = pin->site,
		          .value = pin->site->costs.metric[metric] ? metric : METRIC_ALLOCATIONS);
		data_end(section);
	}
}

static void add_advice(struct section *section, const struct resident_analysis *resident)
{
	add_gap(section);
	vec_for(advice, &resident->advice) {
		const char *code =
			advice->setting ? section_format(section, "GLIBC_TUNABLES=%s", advice->setting) : NULL;

		add_paragraph(section, (struct paragraph){ TONE_HINT, "try", .code = code, .text = advice->text });
	}
}

static void add_libraries(struct section *section, const struct resident_analysis *resident)
{
	size_t shown = MIN(resident->libraries.count, section->options->site_limit);

	if (shown == 0)
		return;
	add_gap(section);

	struct table *table = add_table(section, LAYOUT_GRID, NULL);

	add_column(table, moment_names[MOMENT_PEAK], NULL);
	add_column(table, moment_names[MOMENT_END], NULL);
	add_column(table, "library or file", NULL);
	for (const struct library_row *row = resident->libraries.items; row < resident->libraries.items + shown; row++)
		add_row(table, NULL, text_row_id(row->path), size_cell(row->resident_bytes[MOMENT_PEAK]),
		        size_cell(row->resident_bytes[MOMENT_END]), NAME_CELL(row->path));
	if (shown < resident->libraries.count)
		table->footer = section_format(section, "and %zu more", resident->libraries.count - shown);
}

static void add_list_data(struct section *section, const struct resident_analysis *resident)
{
	data_begin(section, DATUM_ARRAY, "libraries");
	vec_for(library, &resident->libraries) {
		data_begin(section, DATUM_LINE, NULL);
		data_text(section, "path", library->path);
		data_uint(section, "peak_bytes", library->resident_bytes[MOMENT_PEAK]);
		data_uint(section, "end_bytes", library->resident_bytes[MOMENT_END]);
		data_end(section);
	}
	data_end(section);
	data_texts(section, "explanations", &resident->explanations);
	data_begin(section, DATUM_ARRAY, "advice");
	vec_for(advice, &resident->advice) {
		data_begin(section, DATUM_OBJECT, NULL);
		data_text(section, "glibc_tunables", advice->setting);
		data_text(section, "text", advice->text);
		data_end(section);
	}
	data_end(section);
	data_texts(section, "caveats", &resident->caveats);
}

void build_resident(struct section *section)
{
	struct resident_analysis resident;

	resident_analyse(&resident, section->report);
	if (resident.absence) {
		add_prose(section, "%s", resident.absence);
		data_text(section, "resident", NULL);
		return;
	}

	size_t pinning_shown = MIN(resident.pinning.count, section->options->site_limit);

	add_subject(section, &resident.split);
	add_parts(section, &resident);
	vec_for(text, &resident.caveats)
		add_paragraph(section, (struct paragraph){ .tone = TONE_HINT, .label = "note", .text = *text });
	add_gap(section);
	vec_for(text, &resident.explanations)
		add_paragraph(section, (struct paragraph){ .text = *text });

	data_begin(section, DATUM_OBJECT, "resident");
	add_split_data(section, &resident.split);
	if (resident.before.process) {
		data_begin(section, DATUM_OBJECT, "baseline");
		add_split_data(section, &resident.before);
		data_end(section);
	}
	data_text(section, "pinning_at", moment_names[resident.focus]);
	data_begin(section, DATUM_ARRAY, "pinning");
	if (pinning_shown > 0)
		add_pinning(section, &resident, pinning_shown);
	data_end(section);
	add_list_data(section, &resident);
	data_end(section);

	add_advice(section, &resident);
	add_libraries(section, &resident);
	resident_analysis_destroy(&resident);
}
