/* Writes a document as JSON. Scripts depend on its keys: add to them, but never rename or remove one. */
#include <assert.h>
#include <limits.h>
#include <string.h>

#include "analyzer/model/holders.h"
#include "analyzer/render/formats.h"
#include "common/base/json.h"

enum { SCHEMA = 1 };

struct writer {
	struct json json;
	const struct report *report;
	size_t stack_limit;
};

static void put_frame_members(struct json *json, const struct display_frame *frame)
{
	json_string(json, "function", frame->function);
	json_string(json, "file", frame->file);
	json_uint(json, "line", frame->line);
	json_string(json, "module", frame->module);
}

/* `process` is the one whose costs they are, or NULL. */
static void put_cost_members(struct writer *writer, const struct costs *costs, const struct variances *variances,
                             const struct process *process)
{
	struct json *json = &writer->json;

	for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
		if (report_knows_in(writer->report, metric, process))
			json_int(json, metrics[metric].json_key, costs->metric[metric]);
		else
			json_null(json, metrics[metric].json_key);
	}
	if (report_knows_in(writer->report, METRIC_LOST, process))
		json_int(json, "lost_allocations", costs->lost_allocations);
	else
		json_null(json, "lost_allocations");
	if (!writer->report->sampled || !variances)
		return;
	json_begin_line(json, "error");
	for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
		if (report_knows(writer->report, metric))
			json_int(json, metrics[metric].json_key, report_error(variances->metric[metric]));
	json_int(json, "allocated_bytes", report_error(variances->allocated_bytes));
	json_end_object(json);
}

static void put_stack(struct writer *writer, uint32_t row)
{
	const struct report *report = writer->report;
	struct json *json = &writer->json;
	struct frame_walk walk = report_walk(report, report->rows[row].stack);
	struct display_frame frame;

	json_begin_object(json, NULL);
	put_cost_members(writer, &report->rows[row].costs, report->sampled ? &report->row_variances[row] : NULL, NULL);
	json_begin_array(json, "frames");
	while (frame_walk_next(&walk, &frame)) {
		json_begin_line(json, NULL);
		put_frame_members(json, &frame);
		json_bool(json, "inlined", frame.inlined);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_holder(struct json *json, const struct holder *holder)
{
	json_begin_object(json, "held_by");
	json_string(json, "kind", holder->kind);
	json_string(json, "name", holder->name);
	json_int(json, "bytes", holder->bytes);
	json_begin_array(json, "through");
	for (size_t i = 0; i < holder->between_count; i++) {
		json_begin_line(json, NULL);
		put_frame_members(json, &holder->between[i]->where);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_site_members(struct writer *writer, const struct site *site, enum metric stack_order)
{
	struct json *json = &writer->json;
	AUTO_FREE ranking rows = report_top_rows(writer->report, site, stack_order, writer->stack_limit);
	word_list twins = report_twins(writer->report, site->where.function_id);
	struct display_frame via;

	put_frame_members(json, &site->where);
	put_cost_members(writer, &site->costs, &site->variances, NULL);
	json_int(json, "leaked_allocations", site->costs.leaked_allocations);
	json_int(json, "allocated_bytes", site->costs.allocated_bytes);
	if (report_site_via(writer->report, site, stack_order, &via))
		json_string(json, "via", via.function);
	if (report_holder(writer->report, site))
		put_holder(json, report_holder(writer->report, site));
	if (twins.count > 0) {
		json_begin_array(json, "twins");
		vec_for(twin, &twins)
			json_string(json, NULL, *twin);
		json_end_array(json);
	}
	if (site->growth_bytes_per_s != 0)
		json_int(json, "growth_bytes_per_s", site->growth_bytes_per_s);
	if (writer->report->is_diff)
		json_string(json, "change", site_change_names[site->change]);
	json_begin_array(json, "stacks");
	vec_for(row, &rows)
		put_stack(writer, *row);
	json_end_array(json);
}

/* Returns the datum after the value, which for a container is the one after its end. */
static const struct datum *put_datum(struct writer *writer, const struct datum *datum, const struct datum *end)
{
	struct json *json = &writer->json;
	enum datum_type type = datum->type;

	switch (type) {
	case DATUM_OBJECT:
	case DATUM_LINE:
	case DATUM_ARRAY:
		(type == DATUM_ARRAY  ? json_begin_array
		 : type == DATUM_LINE ? json_begin_line
		                      : json_begin_object)(json, datum->key);
		for (datum++; datum < end && datum->type != DATUM_END;)
			datum = put_datum(writer, datum, end);
		assert(datum < end);
		(type == DATUM_ARRAY ? json_end_array : json_end_object)(json);
		break;
	case DATUM_END:
		assert(!"an end without a beginning");
		break;
	case DATUM_INT:
		json_int(json, datum->key, datum->value);
		break;
	case DATUM_UINT:
		json_uint(json, datum->key, (uint64_t)datum->value);
		break;
	case DATUM_REAL:
		json_number(json, datum->key, datum->real);
		break;
	case DATUM_TEXT:
		json_string(json, datum->key, datum->text);
		break;
	case DATUM_FRAME:
		put_frame_members(json, &datum->site->where);
		break;
	case DATUM_SITE:
		put_site_members(writer, datum->site, (enum metric)datum->value);
		break;
	case DATUM_COSTS:
		put_cost_members(writer, datum->costs, datum->variances, datum->process);
		break;
	}
	return datum + 1;
}

static void put_cell(struct writer *writer, const struct table *table, const char *key, const struct cell *cell)
{
	if (cell->type == CELL_SITE)
		put_site_members(writer, cell->site, table->stack_order);
	else if (cell->type == CELL_TEXT || cell->type == CELL_NAME)
		json_string(&writer->json, key, cell->text);
	else if (cell->is_unknown || !cell_is_figure(cell))
		json_null(&writer->json, key);
	else if (cell->type == CELL_SHARE)
		json_number(&writer->json, key, 100 * (double)cell->value / (double)cell->base);
	else
		json_int(&writer->json, key, cell->value);
}

static void put_table(struct writer *writer, const struct table *table)
{
	json_begin_array(&writer->json, table->key);
	vec_for(row, &table->rows) {
		((*row)->cells[0].type == CELL_SITE || (*row)->cells[table->columns.count - 1].type == CELL_SITE
		         ? json_begin_object
		         : json_begin_line)(&writer->json, NULL);
		for (size_t i = 0; i < table->columns.count; i++)
			if (table->columns.items[i].key)
				put_cell(writer, table, table->columns.items[i].key, &(*row)->cells[i]);
		json_end_object(&writer->json);
	}
	json_end_array(&writer->json);
}

static void put_section(struct writer *writer, const struct section *section)
{
	vec_for(block, &section->blocks)
		if (block->table && block->table->key)
			put_table(writer, block->table);
	for (const struct datum *datum = section->data.items; datum && datum <= vec_last(&section->data);)
		datum = put_datum(writer, datum, vec_last(&section->data) + 1);
}

static void put_head(struct json *json, const struct document *document)
{
	const struct report *report = document->report;
	const struct catalog *catalog = &report->profile.catalog, *before = &report->baseline.catalog;

	json_int(json, "schema", SCHEMA);
	json_string(json, "command", document->command);
	json_string(json, "ledger", report->options.ledger == LEDGER_HEAP ? "heap" : "mapped");
	json_bool(json, "diff", report->is_diff);
	json_bool(json, "complete", report->complete);
	json_bool(json, "recording", report->profile.is_being_recorded);
	json_uint(json, "lost_events", catalog->lost_events + before->lost_events);
	json_uint(json, "missed_frees", catalog->missed_frees + before->missed_frees);
	json_bool(json, "windowed", catalog->windowed || before->windowed);
	json_uint(json, "sample_bytes", report->sample_bytes);
	if (report->sampled)
		json_int(json, "confidence_percent", REPORT_CONFIDENCE_PERCENT);
	json_number(json, "duration_s", (double)report->profile.duration_ms / 1000);
	json_number(json, "peak_at_s", (double)report->ledger->peak_at_ms / 1000);
}

static int by_json_order(const void *left, const void *right)
{
	const struct section_type *a = ((const struct section *)left)->type, *b = ((const struct section *)right)->type;

	return COMPARE(a->json_order ?: INT_MAX, b->json_order ?: INT_MAX) ?: COMPARE(a, b);
}

/* Closes the group that is open and opens the one that is wanted, unless they are the same. Either may be NULL. */
static void change_group(struct json *json, const char *open, const char *wanted)
{
	if (open && wanted && strcmp(open, wanted) == 0)
		return;
	if (open)
		json_end_object(json);
	if (wanted)
		json_begin_object(json, wanted);
}

void write_json_report(FILE *out, const struct report *report, const struct section_options *options)
{
	struct writer writer = { .json = { .out = out }, .report = report, .stack_limit = options->path_limit };
	struct section_options wanted = *options;
	struct document document;
	const char *group = NULL;

	wanted.sites_only = true;
	wanted.is_brief = false;
	for (size_t i = 0; i < section_type_count; i++)
		wanted.shown[i] |= section_types[i].always_in_json;
	document_build(&document, report, &wanted);
	vec_sort(&document.sections, by_json_order);
	json_begin_object(&writer.json, NULL);
	put_head(&writer.json, &document);
	vec_for(section, &document.sections) {
		change_group(&writer.json, group, section->type->json_group);
		group = section->type->json_group;
		put_section(&writer, section);
	}
	change_group(&writer.json, group, NULL);
	json_end_object(&writer.json);
	document_destroy(&document);
}
