#include "analyzer/export/pprof.h"

#include <string.h>

#include "analyzer/export/pprof_samples.h"
#include "common/base/escape.h"

/* Pyroscope refuses a profile past the first two, and cuts a stack at the third. */
enum { MAX_SAMPLES = 16000, MAX_PROFILE_BYTES = 4 << 20, MAX_LOCATIONS_PER_SAMPLE = 1000 };

#define MERGED_NAME "[smaller stacks]"

enum { WIRE_VARINT = 0, WIRE_SIZED = 2, WIRE_TYPE_BITS = 3, NS_PER_MS = 1000000 };

enum profile_field {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME_NS = 9,
	PROFILE_DURATION_NS,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_COMMENT,
	PROFILE_DEFAULT_SAMPLE_TYPE,
};
enum value_type_field { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT };
enum sample_field { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES };
enum mapping_field {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_INLINE_FRAMES = 10,
};
enum location_field { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum line_field { LINE_FUNCTION = 1, LINE_NUMBER };
enum function_field { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

struct sample_type {
	const char *name, *unit;
	size_t offset; /* in struct costs */
};

/* These come first, so that their indexes are the usual ones. */
static const struct sample_type go_types[] = {
	{ "alloc_objects", "count", offsetof(struct costs, allocations) },
	{ "alloc_space", "bytes", offsetof(struct costs, allocated_bytes) },
	{ "inuse_objects", "count", offsetof(struct costs, leaked_allocations) },
	{ "inuse_space", "bytes", offsetof(struct costs, leaked_bytes) },
};

struct pprof {
	const struct report *report;
	const struct pprof_options *options;
	VEC(struct sample_type) types;
	struct names strings;
	struct idmap functions, locations;
	uint64_t *module_limits; /* past the highest address used; 0 if none is */
	uint32_t *mapping_ids;   /* by module; 0 if it has none yet */
	VEC(uint32_t) mapped_modules;
	VEC(struct display_frame) inlined; /* the lines of one location */
	buffer out, message, part, list;
};

static void put_number(buffer *out, unsigned field, uint64_t value)
{
	buffer_varint(out, field << WIRE_TYPE_BITS | WIRE_VARINT);
	buffer_varint(out, value);
}

static void put_bytes(buffer *out, unsigned field, const void *data, size_t size)
{
	buffer_varint(out, field << WIRE_TYPE_BITS | WIRE_SIZED);
	buffer_sized(out, data, size);
}

/* Leaves `content` empty. */
static void move_into(buffer *out, unsigned field, buffer *content)
{
	put_bytes(out, field, content->items, content->count);
	content->count = 0;
}

static void write_message(struct pprof *pprof, enum profile_field field)
{
	move_into(&pprof->out, field, &pprof->message);
}

/* Escaped, since pprof prints strings as they are and protobuf demands UTF-8. */
static name_id string_index(struct pprof *pprof, const char *text)
{
	AUTO_FREE char *escaped = escape_text(text);

	return names_intern(&pprof->strings, escaped);
}

static void write_value_type(struct pprof *pprof, enum profile_field field, const char *name, const char *unit)
{
	put_number(&pprof->message, VALUE_TYPE_NAME, string_index(pprof, name));
	put_number(&pprof->message, VALUE_TYPE_UNIT, string_index(pprof, unit));
	write_message(pprof, field);
}

static uint32_t write_function(struct pprof *pprof, const struct display_frame *frame)
{
	name_id name = string_index(pprof, frame->function_id ? report_short_name(pprof->report, frame->function_id)
	                                                      : frame->function);
	name_id file = string_index(pprof, frame->file);
	uint64_t key = (uint64_t)name << 32 | file;
	uint32_t written = pprof->functions.count, id = idmap_number(&pprof->functions, key);

	if (id <= written)
		return id;
	put_number(&pprof->part, FUNCTION_ID, id);
	put_number(&pprof->part, FUNCTION_NAME, name);
	put_number(&pprof->part, FUNCTION_FILE, file);
	move_into(&pprof->out, PROFILE_FUNCTION, &pprof->part);
	return id;
}

/* Parca demands that they count from 1, in the order of the file. */
static uint32_t mapping_id(struct pprof *pprof, uint32_t module)
{
	if (pprof->mapping_ids[module] == 0) {
		vec_push(&pprof->mapped_modules, module);
		pprof->mapping_ids[module] = pprof->mapped_modules.count;
	}
	return pprof->mapping_ids[module];
}

/* A walk can leave out lines at either end of an address, so the first line and the count are part of its identity. */
static uint32_t write_location(struct pprof *pprof)
{
	const struct display_frame *first = pprof->inlined.items;
	const struct frame *frame = &pprof->report->profile.catalog.frames.items[first->frame];
	uint64_t key = hash_word(hash_word(0, (uint64_t)first->frame << 32 | first->function_id), pprof->inlined.count);
	uint32_t written = pprof->locations.count, id = idmap_number(&pprof->locations, key);

	if (id <= written)
		return id;
	pprof->module_limits[frame->module] =
		MAX(pprof->module_limits[frame->module], MIN(frame->offset, INT64_MAX) + 1);
	put_number(&pprof->message, LOCATION_ID, id);
	put_number(&pprof->message, LOCATION_MAPPING, mapping_id(pprof, frame->module));
	put_number(&pprof->message, LOCATION_ADDRESS, frame->offset);
	vec_for(line, &pprof->inlined) {
		uint32_t function = write_function(pprof, line);

		put_number(&pprof->part, LINE_FUNCTION, function);
		put_number(&pprof->part, LINE_NUMBER, line->line);
		move_into(&pprof->message, LOCATION_LINE, &pprof->part);
	}
	write_message(pprof, PROFILE_LOCATION);
	return id;
}

static void end_location(struct pprof *pprof)
{
	if (pprof->inlined.count > 0)
		buffer_varint(&pprof->list, write_location(pprof));
	pprof->inlined.count = 0;
}

static void list_stack(struct pprof *pprof, enum stack_id stack)
{
	struct frame_walk walk = report_walk(pprof->report, stack);
	size_t locations = 0;

	for (struct display_frame frame; locations < MAX_LOCATIONS_PER_SAMPLE && frame_walk_next(&walk, &frame);) {
		vec_push(&pprof->inlined, frame);
		locations += !frame.inlined;
		if (!frame.inlined)
			end_location(pprof);
	}
	end_location(pprof);
}

static void list_frame(struct pprof *pprof, struct display_frame frame)
{
	vec_push(&pprof->inlined, frame);
	end_location(pprof);
}

static void write_sample(struct pprof *pprof, const struct pprof_sample *row)
{
	if (row->kind == SAMPLE_SITE)
		list_frame(pprof, report_site_of(pprof->report, row->stack)->where);
	if (row->kind == SAMPLE_STACK)
		list_stack(pprof, row->stack);
	else
		list_frame(pprof, (struct display_frame){ .function = MERGED_NAME, .file = "" });
	move_into(&pprof->message, SAMPLE_LOCATIONS, &pprof->list);
	vec_for(type, &pprof->types)
		buffer_varint(&pprof->list, *(const int64_t *)((const char *)&row->costs + type->offset));
	move_into(&pprof->message, SAMPLE_VALUES, &pprof->list);
	write_message(pprof, PROFILE_SAMPLE);
}

static void write_mapping(struct pprof *pprof, uint32_t id)
{
	const struct catalog *catalog = &pprof->report->profile.catalog;
	const struct module *module = &catalog->modules.items[id];

	put_number(&pprof->message, MAPPING_ID, pprof->mapping_ids[id]);
	put_number(&pprof->message, MAPPING_LIMIT, pprof->module_limits[id]);
	put_number(&pprof->message, MAPPING_FILE,
	           string_index(pprof, id ? catalog_text(catalog, module->path) : "[unknown]"));
	put_number(&pprof->message, MAPPING_BUILD_ID, string_index(pprof, catalog_text(catalog, module->build_id)));
	/* Without these, pprof goes looking for the binaries. */
	for (int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
		put_number(&pprof->message, field, true);
	write_message(pprof, PROFILE_MAPPING);
}

static bool is_program(const struct catalog *catalog, uint32_t module)
{
	return module != 0 && !strstr(basename(catalog_text(catalog, catalog->modules.items[module].path)), ".so");
}

static void write_header(struct pprof *pprof)
{
	const struct report *report = pprof->report;
	const struct catalog *catalog = &report->profile.catalog;
	buffer *out = &pprof->out;

	vec_for(type, &pprof->types)
		write_value_type(pprof, PROFILE_SAMPLE_TYPE, type->name, type->unit);
	write_value_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
	put_number(out, PROFILE_PERIOD, MAX(report->sample_bytes, 1));
	/* What is in use at the end of a program that does not leak is an empty picture. */
	put_number(out, PROFILE_DEFAULT_SAMPLE_TYPE, string_index(pprof, pprof->options->default_type ?: "peak_space"));
	/* The moment that it describes, or at which a difference begins. */
	put_number(out, PROFILE_TIME_NS,
	           (catalog->started_unix_ms + report->profile.duration_ms - pprof->options->duration_ms) * NS_PER_MS);
	if (pprof->options->duration_ms)
		put_number(out, PROFILE_DURATION_NS, pprof->options->duration_ms * NS_PER_MS);
	vec_for(finding, &report->findings) {
		if (finding->level == FINDING_HINT)
			continue;

		/* pprof hides a comment that starts with '#', as a finding that starts with a path may. */
		AUTO_FREE char *comment = xasprintf("xtrack: %s", finding->text);

		put_number(out, PROFILE_COMMENT, string_index(pprof, comment));
	}
}

static void choose_types(struct pprof *pprof)
{
	for (size_t i = 0; i < LENGTH(go_types); i++)
		vec_push(&pprof->types, go_types[i]);
	for (int i = 0; i < METRIC_COUNT && !pprof->options->only_go_types; i++) {
		enum metric metric = metrics_in_report_order[i];
		struct sample_type type = { metrics[metric].pprof_type,
			                    metrics[metric].unit == UNIT_BYTES ? "bytes" : "count",
			                    offsetof(struct costs, metric) + metric * sizeof(int64_t) };

		if (type.name && report_knows(pprof->report, metric))
			vec_push(&pprof->types, type);
	}
}

static buffer encode(const struct report *report, const struct pprof_options *options, const pprof_samples *samples)
{
	const struct catalog *catalog = &report->profile.catalog;
	struct pprof pprof = {
		.report = report,
		.options = options,
		.module_limits = xcalloc(catalog->modules.count, sizeof(uint64_t)),
		.mapping_ids = xcalloc(catalog->modules.count, sizeof(uint32_t)),
	};

	choose_types(&pprof);
	write_header(&pprof);
	/* pprof takes the first mapping for the program. */
	for (uint32_t module = 0; module < catalog->modules.count; module++)
		if (is_program(catalog, module))
			mapping_id(&pprof, module);
	vec_for(sample, samples)
		write_sample(&pprof, sample);
	vec_for(module, &pprof.mapped_modules)
		write_mapping(&pprof, *module);
	for (name_id id = 0; id < names_count(&pprof.strings); id++) {
		const char *text = names_text(&pprof.strings, id);

		buffer_bytes(&pprof.message, text, strlen(text));
		write_message(&pprof, PROFILE_STRING);
	}

	names_destroy(&pprof.strings);
	idmap_destroy(&pprof.functions);
	idmap_destroy(&pprof.locations);
	free(pprof.module_limits);
	vec_free(&pprof.inlined);
	vec_free(&pprof.message);
	vec_free(&pprof.part);
	vec_free(&pprof.list);
	vec_free(&pprof.types);
	vec_free(&pprof.mapped_modules);
	free(pprof.mapping_ids);
	return pprof.out;
}

void pprof_write(const struct report *report, const struct pprof_options *options, struct sink *sink)
{
	for (size_t limit = MAX_SAMPLES;;) {
		AUTO_FREE pprof_samples samples = pprof_samples_choose(report, limit);
		AUTO_FREE buffer encoded = encode(report, options, &samples);

		if (encoded.count <= MAX_PROFILE_BYTES || samples.count <= 1) {
			buffer_bytes(&sink->pending, encoded.items, encoded.count);
			return;
		}
		limit = MAX(samples.count * (MAX_PROFILE_BYTES / 8 * 7) / encoded.count, 1);
	}
}
