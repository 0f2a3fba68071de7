/* The lines that fill the catalog. */
#include <inttypes.h>
#include <string.h>

#include "analyzer/read/function_name.h"
#include "analyzer/read/heaptrack/import.h"
#include "analyzer/read/heaptrack/rust_names.h"
#include "common/protocol/limits.h"

enum {
	NEWEST_FORMAT = 3,
	FIRST_FORMAT_WITH_LENGTHS = 3,
	RELEASE_WITH_IMPLIED_FORMAT = 0x10200,
	FIRST_RELEASE_WITH_CALLERS_IN_NAMES = 0x10450, /* 1.4.80, which led up to 1.5 */
	NAME_BYTES_PER_ENTRY = 64,
	MAX_COMMAND_BYTES = 8192, /* twice what heaptrack reads of a command line */
	MAX_PAGE_BYTES = 1 << 30,
};

enum verdict import_charge(struct import *import, uint64_t entries)
{
	import->entries += entries;
	if (import->entries + import->timeline_entries <= import->max_entries)
		return LINE_ACCEPTED;
	return import_refuse(
		import,
		"line %" PRIu64 ": more names, stacks and sizes than the %" PRIu64
		" allowed for a file of this size; if it is compressed and you trust it, decompress it first",
		import->line_number, import->max_entries);
}

static const char *end_of_line(const char *text)
{
	return rawmemchr(text, '\n');
}

/* Interns the text up to `end`, and leaves the fields there. */
static name_id take_text(struct import *import, struct fields *fields, const char *end)
{
	static const char ellipsis[] = "...";
	const char *text = fields->next + (*fields->next == ' ');
	size_t length = end - text;
	char shortened[LIMIT_NAME_BYTES];

	fields->failed |= text == fields->next && length > 0;
	fields->next = end;
	if (length > sizeof(shortened)) {
		length = sizeof(shortened);
		memcpy(mempcpy(shortened, text, length - strlen(ellipsis)), ellipsis, sizeof(ellipsis) - 1);
		text = shortened;
	}
	import->entries += length / NAME_BYTES_PER_ENTRY;
	return names_intern_bytes(&import->profile->catalog.names, text, length);
}

/* Steps over a length if it is that of the rest of the line. */
static bool skip_length(struct fields *fields, const char *end)
{
	struct fields after = *fields;
	uint64_t length = fields_number(&after, UINT64_MAX);
	size_t actual = after.next < end ? end - after.next - 1 : 0;

	if (after.failed || (fields->block->shortened ? length < actual : length != actual))
		return false;
	*fields = after;
	return true;
}

static enum verdict finish_definition(struct import *import, const struct fields *fields, uint64_t entries)
{
	return fields_complete(fields) ? import_charge(import, entries) : LINE_DAMAGED;
}

enum verdict import_version(struct import *import, struct fields *fields)
{
	uint64_t release = fields_number(fields, UINT32_MAX);
	uint64_t format =
		fields_ended(fields) ? release == RELEASE_WITH_IMPLIED_FORMAT : fields_number(fields, UINT32_MAX);

	if (!fields_complete(fields) || import->format != 0)
		return LINE_DAMAGED;
	import->release = release;
	import->format = format;
	if (format <= NEWEST_FORMAT)
		return LINE_ACCEPTED;
	return import_refuse(import,
	                     "heaptrack's format %" PRIu64 " is newer than this xtrack, which reads 1 to %d; "
	                     "update xtrack, or record the program with it",
	                     format, NEWEST_FORMAT);
}

/* heaptrack writes the newlines in a command, as of `python -c`, as they are. Its `I` line comes next. */
static const char *end_of_command(const struct fields *fields)
{
	const char *limit = fields->next + MIN(fields->block->end - 1 - fields->next, MAX_COMMAND_BYTES);

	for (const char *end = end_of_line(fields->next); end < limit; end = end_of_line(end + 1)) {
		if (end[1] != 'I')
			continue;

		struct fields system = { .next = end + 2 };

		fields_number(&system, UINT64_MAX);
		fields_number(&system, UINT64_MAX);
		if (fields_complete(&system))
			return end;
	}
	return end_of_line(fields->next);
}

enum verdict import_command(struct import *import, struct fields *fields)
{
	struct catalog *catalog = &import->profile->catalog;
	const char *end = end_of_command(fields);

	if (import->has_command)
		return LINE_DAMAGED;
	import->has_command = true;
	for (const char *next = fields->next; next < end; next++)
		import->line_number += *next == '\n';
	catalog->command = catalog->processes.items[0].command = take_text(import, fields, end);
	return finish_definition(import, fields, 1);
}

enum verdict import_system(struct import *import, struct fields *fields)
{
	import->page_bytes = fields_number(fields, MAX_PAGE_BYTES);
	fields_number(fields, UINT64_MAX);
	return finish_definition(import, fields, 0);
}

enum verdict import_attached(struct import *import, struct fields *fields)
{
	import->profile->catalog.windowed = true;
	return finish_definition(import, fields, 0);
}

enum verdict import_suppression(struct import *import, struct fields *fields)
{
	const char *end = end_of_line(fields->next);

	skip_length(fields, end);

	name_id rule = take_text(import, fields, end);

	if (rule != 0 && !fields->failed)
		vec_push(&import->profile->catalog.suppressions, rule);
	return finish_definition(import, fields, 1);
}

enum verdict import_string(struct import *import, struct fields *fields)
{
	const char *end = end_of_line(fields->next);

	if (import->format >= FIRST_FORMAT_WITH_LENGTHS && !skip_length(fields, end))
		return LINE_DAMAGED;

	name_id id = take_text(import, fields, end);
	const char *text = catalog_text(&import->profile->catalog, id);

	import->lists_vdso |= strcmp(text, "linux-vdso.so.1") == 0 || strcmp(text, "linux-gate.so.1") == 0;
	vec_push(&import->strings, (struct imported_string){ .text = id });
	return finish_definition(import, fields, 1);
}

static struct imported_string *read_string(struct import *import, struct fields *fields)
{
	return &import->strings.items[fields_number(fields, import->strings.count - 1)];
}

static uint32_t read_module(struct import *import, struct fields *fields)
{
	struct catalog *catalog = &import->profile->catalog;
	name_id path = read_string(import, fields)->text;
	uint32_t module = idmap_get(&import->module_of_path, path);

	if (path != 0 && module == 0) {
		module = catalog->modules.count;
		vec_push(&catalog->modules, (struct module){ .path = path });
		idmap_put(&import->module_of_path, path, module);
	}
	return module;
}

static void take_as_function(struct import *import, struct imported_string *string)
{
	struct names *names = &import->profile->catalog.names;
	const char *text = names_text(names, string->text);

	string->function = rust_name_tidied(names, string->text);
	if (string->function != string->text)
		import->entries += strlen(names_text(names, string->function)) / NAME_BYTES_PER_ENTRY;
	if (import->release < FIRST_RELEASE_WITH_CALLERS_IN_NAMES)
		return;

	const char *last_part = function_name_last_part(text);

	string->hash = hash_bytes(0, text, strlen(text));
	string->lacks_last_part = !*last_part;
	if (string->function == string->text && last_part > text && *last_part && !function_name_has_parameters(text)) {
		string->scope_hash = hash_bytes(0, text, last_part - strlen("::") - text);
		string->last_part = names_intern(names, last_part);
		import->entries += strlen(last_part) / NAME_BYTES_PER_ENTRY;
	}
}

static struct symbol read_symbol(struct import *import, struct fields *fields, const struct imported_string **name)
{
	struct imported_string *string = read_string(import, fields);

	if (string->function == 0)
		take_as_function(import, string);

	struct symbol symbol = { .function = string->function };

	if (!fields_ended(fields)) {
		symbol.file = read_string(import, fields)->text;
		symbol.line = fields_number(fields, UINT64_MAX);
	}
	*name = string;
	return symbol;
}

/*
 * An inlined function that has no linkage name gets its caller as a scope: "outer::inner". Where heaptrack has lost
 * the caller's own name, nothing tells that from a real scope, and the plain name is right in both cases.
 */
static bool is_named_under(const struct imported_string *inlined, const struct imported_string *caller)
{
	return inlined->last_part && (inlined->scope_hash == caller->hash || caller->lacks_last_part);
}

enum verdict import_location(struct import *import, struct fields *fields)
{
	struct catalog *catalog = &import->profile->catalog;
	struct symbol symbols[LIMIT_INLINED_FRAMES];
	enum module_detail detail = MODULE_NO_NAMES;
	const struct imported_string *name, *inlined = NULL;
	size_t count = 0;
	struct frame frame = { .offset = fields_number(fields, UINT64_MAX) };

	frame.module = read_module(import, fields);
	while (!fields->failed && !fields_ended(fields)) {
		struct symbol symbol = read_symbol(import, fields, &name);

		if (symbol.function == 0 && symbol.file == 0)
			continue;
		if (inlined && is_named_under(inlined, name))
			symbols[count - 1].function = inlined->last_part;
		inlined = name;
		/* Past the limit, the last place goes to the real function. */
		count = MIN(count + 1, LENGTH(symbols));
		symbols[count - 1] = symbol;
		detail = MAX(detail, symbol.file ? MODULE_LINES : MODULE_FUNCTIONS);
	}
	if (fields->failed || fields->block->shortened)
		return LINE_DAMAGED;
	if (frame.module != 0 && catalog->modules.items[frame.module].detail < detail)
		catalog->modules.items[frame.module].detail = detail;
	vec_push(&catalog->frames, frame);
	catalog_set_symbols(catalog, catalog->frames.count - 1, symbols, count);
	return import_charge(import, 1 + count);
}

enum verdict import_stack(struct import *import, struct fields *fields)
{
	struct catalog *catalog = &import->profile->catalog;
	uint32_t frame = fields_number(fields, catalog->frames.count - 1);
	uint32_t parent = fields_number(fields, catalog->stacks.count - 1);

	if (!fields_complete(fields))
		return LINE_DAMAGED;
	/* One more than the limit, for the marker of a cut stack in an exported trace. */
	if (import->depths.items[parent] > LIMIT_STACK_FRAMES)
		return import_refuse(import, "line %" PRIu64 ": a stack is deeper than the limit of %d frames",
		                     import->line_number, LIMIT_STACK_FRAMES);
	vec_push(&import->depths, import->depths.items[parent] + 1);
	vec_push(&catalog->stacks, (struct stack_node){ parent, frame });
	return import_charge(import, 1);
}
