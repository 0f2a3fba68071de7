#include "analyzer/export/heaptrack_writer.h"

#include <inttypes.h>
#include <string.h>

#include "analyzer/read/heaptrack_reader.h"
#include "common/base/escape.h"

/* A trace does not know the machine's page size, and RSS comes in multiples of this. */
enum { PAGE_BYTES = 1024, MAX_EVENT_BYTES = sizeof("+ 0123456789abcdef\n") };

static void print_line(struct heaptrack_writer *writer, const char *prefix, const char *text)
{
	AUTO_FREE char *escaped = escape_text(text);

	sink_print(writer->sink, "%s%s\n", prefix, escaped);
}

/* Most of a file is such lines, and printf would take most of the time. */
static void print_event(struct heaptrack_writer *writer, char type, uint64_t number)
{
	buffer *out = &writer->sink->pending;

	vec_reserve(out, out->count + MAX_EVENT_BYTES);

	uint8_t *next = out->items + out->count;

	*next++ = type;
	*next++ = ' ';
	for (int shift = (63 - __builtin_clzll(number | 1)) / 4 * 4; shift >= 0; shift -= 4)
		*next++ = "0123456789abcdef"[number >> shift & 0xf];
	*next++ = '\n';
	out->count = next - out->items;
	sink_drain(writer->sink);
}

static void write_header(struct heaptrack_writer *writer, const struct catalog *catalog)
{
	writer->has_header = true;
	sink_print(writer->sink, "v 10400 3\n");
	print_line(writer, "X ", catalog_text(catalog, catalog->command));
	sink_print(writer->sink, "I %x 0\n%s", PAGE_BYTES, catalog->windowed ? "A\n" : "");
}

static uint32_t *number_of(numbering *numbers, uint32_t id)
{
	vec_extend(numbers, (size_t)id + 1);
	return &numbers->items[id];
}

static uint32_t write_string(struct heaptrack_writer *writer, const struct catalog *catalog, name_id name)
{
	uint32_t *number = number_of(&writer->strings, name);

	if (name != 0 && *number == 0) {
		AUTO_FREE char *escaped = escape_text(catalog_text(catalog, name));

		sink_print(writer->sink, "s %zx %s\n", strlen(escaped), escaped);
		*number = ++writer->string_count;
	}
	return *number;
}

static uint32_t write_location(struct heaptrack_writer *writer, const struct catalog *catalog, uint32_t id)
{
	const struct frame *frame = &catalog->frames.items[id];
	uint32_t *number = number_of(&writer->locations, id);

	if (*number != 0)
		return *number;

	uint32_t module = write_string(writer, catalog, catalog->modules.items[frame->module].path);

	for (uint32_t i = 0; i < frame->symbol_count; i++) {
		write_string(writer, catalog, catalog->symbols.items[frame->first_symbol + i].function);
		write_string(writer, catalog, catalog->symbols.items[frame->first_symbol + i].file);
	}
	sink_print(writer->sink, "i %" PRIx64 " %x", frame->offset, module);
	for (uint32_t i = 0; i < frame->symbol_count; i++) {
		const struct symbol *symbol = &catalog->symbols.items[frame->first_symbol + i];

		sink_print(writer->sink, " %x %x %x", writer->strings.items[symbol->function],
		           writer->strings.items[symbol->file], symbol->line);
	}
	sink_print(writer->sink, "\n");
	return *number = ++writer->location_count;
}

static uint32_t write_stack(struct heaptrack_writer *writer, const struct catalog *catalog, uint32_t stack)
{
	const struct stack_node *stacks = catalog->stacks.items;

	for (uint32_t id = stack; *number_of(&writer->nodes, id) == 0 && id != 0; id = stacks[id].parent)
		vec_push(&writer->unwritten_nodes, id);
	while (writer->unwritten_nodes.count > 0) {
		uint32_t id = writer->unwritten_nodes.items[--writer->unwritten_nodes.count];
		uint32_t location = write_location(writer, catalog, stacks[id].frame);

		sink_print(writer->sink, "t %x %x\n", location, writer->nodes.items[stacks[id].parent]);
		writer->nodes.items[id] = ++writer->node_count;
	}
	return writer->nodes.items[stack];
}

static uint32_t write_class(struct heaptrack_writer *writer, const struct catalog *catalog,
                            const struct block_event *event)
{
	uint64_t key = (uint64_t)event->stack << 32 | idmap_number(&writer->size_ids, event->size);
	uint32_t class_id = idmap_number(&writer->class_ids, key);

	if (class_id > writer->classes.count) {
		sink_print(writer->sink, "a %" PRIx64 " %x\n", event->size, write_stack(writer, catalog, event->stack));
		vec_push(&writer->classes, (struct exported_class){ .stack = event->stack });
	}
	return class_id - 1;
}

static void write_block(struct heaptrack_writer *writer, uint32_t class_id, uint64_t size, int sign)
{
	if (sign < 0 && writer->classes.items[class_id].live_blocks == 0) {
		writer->refusal = "heaptrack's format cannot hold a mapping that is unmapped in parts";
		return;
	}
	writer->classes.items[class_id].live_blocks += sign;
	if (__builtin_add_overflow(writer->live_bytes, sign * (int64_t)size, &writer->live_bytes))
		writer->refusal = "heaptrack's format cannot hold the sum of these processes' leaks";
	writer->peak_bytes = MAX(writer->peak_bytes, writer->live_bytes);
	print_event(writer, sign < 0 ? '-' : '+', class_id);
}

void heaptrack_writer_add(struct heaptrack_writer *writer, const struct catalog *catalog,
                          const struct block_event *event)
{
	if (writer->refusal)
		return;
	if (!writer->has_header)
		write_header(writer, catalog);
	if (event->time_ms > writer->time_ms) {
		writer->time_ms = event->time_ms;
		print_event(writer, 'c', writer->time_ms);
	}

	uint32_t class_id = write_class(writer, catalog, event);

	for (uint64_t turn = 0; turn < MAX(event->allocations, event->frees) && !writer->refusal; turn++) {
		if (event->allocations > 0)
			write_block(writer, class_id, event->size, 1);
		if (event->frees > 0)
			write_block(writer, class_id, event->size, -1);
	}
}

/* heaptrack's patterns cannot express the built-in suppressions. It too has the runtimes free their blocks at exit. */
static void free_suppressed_leaks(struct heaptrack_writer *writer, const struct report *report)
{
	AUTO_FREE bool *leaks = xcalloc(report->profile.catalog.stacks.count, sizeof(*leaks));

	vec_for(row, &report->ledger->stacks)
		leaks[row->stack] = row->costs.leaked_allocations != 0;
	vec_for(exported, &writer->classes)
		for (; !leaks[exported->stack] && exported->live_blocks > 0; exported->live_blocks--)
			print_event(writer, '-', exported - writer->classes.items);
}

bool heaptrack_writer_finish(struct heaptrack_writer *writer, const struct report *report, struct xt_error *err)
{
	const struct profile *profile = &report->profile;

	if (writer->refusal)
		return failure(err, "%s: %s; --pprof and -M can", writer->sink->file.path, writer->refusal);
	if (!writer->has_header)
		write_header(writer, &profile->catalog);

	/* heaptrack adds a millisecond to the last time. */
	print_event(writer, 'c', MAX(writer->time_ms + 1, profile->duration_ms) - 1);
	print_event(writer, 'R', profile->peak_rss_bytes / PAGE_BYTES);
	free_suppressed_leaks(writer, report);
	vec_for(finding, &report->findings)
		if (finding->level != FINDING_HINT)
			print_line(writer, "# xtrack: ", finding->text);
	if (!catalog_is_complete(&profile->catalog))
		print_line(writer, "#", HEAPTRACK_INCOMPLETE_COMMENT);
	sink_print(writer->sink, "# strings: %u\n# ips: %u\n", writer->string_count, writer->location_count);
	return true;
}

void heaptrack_writer_destroy(struct heaptrack_writer *writer)
{
	vec_free(&writer->strings);
	vec_free(&writer->locations);
	vec_free(&writer->nodes);
	vec_free(&writer->unwritten_nodes);
	vec_free(&writer->classes);
	idmap_destroy(&writer->size_ids);
	idmap_destroy(&writer->class_ids);
}
