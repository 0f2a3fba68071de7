#include "common/trace/catalog_reader.h"

#include <string.h>

#include "common/protocol/limits.h"
#include "common/trace/leak_check_format.h"

/* Far beyond any real value, and low enough that arithmetic on it cannot overflow. */
#define MAX_TICK_MS 1000

struct entry_source {
	struct catalog *catalog;
	struct cursor *sections;
	struct trace_outline *outline;
	depth_list *stack_depths;
	struct catalog_deltas last;
};

static name_id read_name(struct entry_source *source, struct cursor *in)
{
	return cursor_below(in, names_count(&source->catalog->names));
}

static uint64_t read_difference(struct cursor *in, uint64_t *last, uint64_t limit)
{
	*last += (uint64_t)cursor_signed(in);
	return *last <= limit ? *last : cursor_reject(in);
}

/* The id of an entry that is added or replaced. */
static size_t read_slot(struct cursor *in, size_t count)
{
	return cursor_below(in, MIN(count + 1, LIMIT_TABLE_ENTRIES));
}

static bool read_text(struct entry_source *source, struct cursor *in)
{
	struct names *names = &source->catalog->names;
	size_t length = strnlen((const char *)in->next, cursor_left(in));
	struct cursor text = cursor_take(in, length + 1);

	if (in->failed || length > LIMIT_NAME_BYTES || names_count(names) >= LIMIT_TABLE_ENTRIES)
		return false;
	names_append(names, (const char *)text.next, length);
	return true;
}

static bool read_run(struct entry_source *source, struct cursor *in)
{
	struct catalog *catalog = source->catalog;
	name_id command = read_name(source, in);
	uint64_t started = cursor_below(in, LIMIT_TIME_MS), sample_bytes = cursor_below(in, LIMIT_SAMPLE_BYTES + 1);
	uint64_t tick_ms = cursor_below(in, MAX_TICK_MS + 1), windowed = cursor_below(in, 2);
	uint64_t lost = cursor_below(in, INT64_MAX), missed = cursor_below(in, INT64_MAX);
	uint64_t elapsed_ms = cursor_below(in, LIMIT_TIME_MS);

	if (in->failed || tick_ms == 0)
		return false;
	catalog->command = command;
	catalog->started_unix_ms = started;
	catalog->sample_bytes = sample_bytes;
	catalog->tick_ms = tick_ms;
	catalog->windowed = windowed;
	catalog->lost_events = lost;
	catalog->missed_frees = missed;
	source->outline->elapsed_ms = elapsed_ms;
	source->outline->has_run = true;
	return true;
}

static bool read_module(struct entry_source *source, struct cursor *in)
{
	size_t id = read_slot(in, source->catalog->modules.count);
	struct module module;

	module.path = read_name(source, in);
	module.build_id = read_name(source, in);
	module.detail = cursor_below(in, MODULE_LINES + 1);
	if (in->failed || id == 0)
		return false;
	vec_extend(&source->catalog->modules, id + 1);
	source->catalog->modules.items[id] = module;
	return true;
}

static bool read_frame(struct entry_source *source, struct cursor *in)
{
	struct cursor *offsets = &source->sections[CATALOG_FRAME_OFFSETS];
	struct frame frame = { .module = cursor_below(in, source->catalog->modules.count) };

	frame.offset = read_difference(offsets, &source->last.offset, UINT64_MAX);
	if (in->failed || offsets->failed || source->catalog->frames.count >= LIMIT_TABLE_ENTRIES)
		return false;
	vec_push(&source->catalog->frames, frame);
	return true;
}

static bool read_symbols(struct entry_source *source, struct cursor *in)
{
	struct cursor *names = &source->sections[CATALOG_SYMBOL_NAMES],
		      *lines = &source->sections[CATALOG_SYMBOL_LINES];
	struct catalog *catalog = source->catalog;
	size_t frame = read_difference(in, &source->last.symbol_frame, catalog->frames.count - 1);
	size_t count = cursor_below(in, LIMIT_INLINED_FRAMES + 1), last_name = names_count(&catalog->names) - 1;
	struct symbol symbols[LIMIT_INLINED_FRAMES];

	for (size_t i = 0; i < count; i++) {
		symbols[i].function = read_difference(names, &source->last.function, last_name);
		symbols[i].file = read_difference(names, &source->last.file, last_name);
		symbols[i].line = read_difference(lines, &source->last.line, UINT32_MAX);
	}
	if (in->failed || names->failed || lines->failed || frame == 0 || catalog->symbols.count >= LIMIT_TABLE_ENTRIES)
		return false;
	catalog_set_symbols(catalog, frame, symbols, count);
	return true;
}

/* Reads the whole section at once: stacks are by far the most numerous entries. */
static bool read_stacks(struct entry_source *source, struct cursor *in)
{
	struct catalog *catalog = source->catalog;
	struct cursor parents = cursor_take(in, cursor_left(in)), frames = source->sections[CATALOG_STACK_FRAMES];
	size_t id = catalog->stacks.count, frame_count = catalog->frames.count;

	vec_extend(source->stack_depths, id);
	vec_reserve(source->stack_depths, id + cursor_left(&parents));
	vec_reserve(&catalog->stacks, id + cursor_left(&parents));

	struct stack_node *stacks = catalog->stacks.items;
	uint16_t *depths = source->stack_depths->items;
	bool valid = true;

	for (; cursor_left(&parents) > 0; id++) {
		stacks[id].parent = id - 1 - cursor_below(&parents, id);
		stacks[id].frame = cursor_below(&frames, frame_count);
		depths[id] = depths[stacks[id].parent] + 1;
		/* One more than the limit, for the marker of a cut stack. */
		valid = !parents.failed && !frames.failed && depths[id] <= LIMIT_STACK_FRAMES + 1 &&
		        id < LIMIT_TABLE_ENTRIES;
		if (!valid)
			break;
	}
	catalog->stacks.count = source->stack_depths->count = id;
	return valid;
}

static bool read_process(struct entry_source *source, struct cursor *in)
{
	size_t id = read_slot(in, source->catalog->processes.count);
	struct process process;

	process.pid = cursor_below(in, INT32_MAX);
	process.parent_pid = cursor_below(in, INT32_MAX);
	process.command = read_name(source, in);
	process.allocator = read_name(source, in);

	uint64_t ending = cursor_varint(in);

	process.ending = ending < ENDING_COUNT ? ending : ENDED_UNKNOWN;
	process.ending_code = cursor_below(in, UINT8_MAX + 1);
	process.started_ms = cursor_below(in, LIMIT_TIME_MS);
	process.ended_ms = cursor_below(in, LIMIT_TIME_MS);
	process.peak_rss_bytes = cursor_below(in, LIMIT_BLOCK_BYTES);
	if (in->failed)
		return false;
	vec_extend(&source->catalog->processes, id + 1);
	source->catalog->processes.items[id] = process;
	return true;
}

static bool read_thread(struct entry_source *source, struct cursor *in)
{
	size_t id = read_slot(in, source->catalog->threads.count);
	struct thread thread;

	thread.process = cursor_below(in, source->catalog->processes.count);
	thread.tid = cursor_below(in, INT32_MAX);
	thread.name = read_name(source, in);
	if (in->failed)
		return false;
	vec_extend(&source->catalog->threads, id + 1);
	source->catalog->threads.items[id] = thread;
	return true;
}

static bool read_mark(struct entry_source *source, struct cursor *in)
{
	struct mark mark;

	mark.name = read_name(source, in);
	mark.process = cursor_below(in, source->catalog->processes.count);
	mark.time_ms = cursor_below(in, LIMIT_TIME_MS);
	if (!in->failed)
		vec_push(&source->catalog->marks, mark);
	return !in->failed;
}

static bool read_note(struct entry_source *source, struct cursor *in)
{
	uint64_t level = cursor_varint(in);
	struct note note = { level < NOTE_LEVEL_COUNT ? level : NOTE_WARNING, read_name(source, in) };

	if (!in->failed)
		vec_push(&source->catalog->notes, note);
	return !in->failed;
}

static bool read_suppressions(struct entry_source *source, struct cursor *in)
{
	name_id text = read_name(source, in);

	if (!in->failed)
		vec_push(&source->catalog->suppressions, text);
	return !in->failed;
}

static bool read_tunable(struct entry_source *source, struct cursor *in)
{
	struct tunable_setting setting;

	setting.process = cursor_below(in, source->catalog->processes.count + 1) - 1;
	setting.name = read_name(source, in);
	setting.source = read_name(source, in);
	setting.warning = read_name(source, in);
	setting.value = cursor_varint(in);
	if (!in->failed)
		vec_push(&source->catalog->tunables, setting);
	return !in->failed;
}

static bool read_snapshot(struct entry_source *source, struct cursor *in)
{
	struct resident_snapshot snapshot = { .process = cursor_below(in, source->catalog->processes.count) };

	snapshot.moment = cursor_below(in, MOMENT_COUNT);
	snapshot.time_ms = cursor_below(in, LIMIT_TIME_MS);
	for (int part = 0; part < PART_COUNT; part++)
		snapshot.part_bytes[part] = cursor_below(in, LIMIT_BLOCK_BYTES);
	for (uint64_t left = cursor_varint(in); left > 0 && !in->failed; left--)
		vec_push(&snapshot.facts, cursor_varint(in));
	for (uint64_t left = cursor_below(in, LIMIT_SNAPSHOT_ROWS + 1); left > 0 && !in->failed; left--) {
		uint32_t stack = cursor_below(in, source->catalog->stacks.count);

		vec_push(&snapshot.pinning, (struct pinning_stack){ stack, cursor_below(in, LIMIT_BLOCK_BYTES) });
	}
	for (uint64_t left = cursor_below(in, LIMIT_SNAPSHOT_ROWS + 1); left > 0 && !in->failed; left--) {
		name_id path = read_name(source, in);

		vec_push(&snapshot.libraries, (struct resident_library){ path, cursor_below(in, LIMIT_BLOCK_BYTES) });
	}
	if (in->failed)
		resident_snapshot_destroy(&snapshot);
	else
		vec_push(&source->catalog->snapshots, snapshot);
	return !in->failed;
}

static bool read_observation(struct entry_source *source, struct cursor *in)
{
	uint64_t kind = cursor_varint(in);
	struct observation seen = { .kind = kind, .process = cursor_below(in, source->catalog->processes.count) };

	seen.stack = cursor_below(in, source->catalog->stacks.count);
	seen.name = read_name(source, in);
	seen.other_name = read_name(source, in);
	for (int i = 0; i < OBSERVATION_VALUES; i++)
		seen.values[i] = cursor_below(in, INT64_MAX);
	if (!in->failed && kind < OBSERVATION_KIND_COUNT)
		vec_push(&source->catalog->observations, seen);
	return !in->failed;
}

static bool read_function_start(struct entry_source *source, struct cursor *in)
{
	size_t frame = read_difference(in, &source->last.bounded_frame, source->catalog->frames.count - 1);
	uint32_t into_function = cursor_below(in, UINT32_MAX);

	if (!in->failed && frame != 0)
		source->catalog->frames.items[frame].into_function = into_function;
	return !in->failed;
}

static bool read_lost_row(struct entry_source *source, struct cursor *in)
{
	return lost_row_read(source->catalog, in);
}

static bool read_holder_row(struct entry_source *source, struct cursor *in)
{
	return holder_row_read(source->catalog, in);
}

static bool read_leak_check(struct entry_source *source, struct cursor *in)
{
	return leak_check_read(source->catalog, in);
}

/* Returns NULL, or what is wrong. */
static const char *read_packet(struct entry_source *source)
{
	static const struct {
		enum catalog_section tag;
		bool (*read_entry)(struct entry_source *source, struct cursor *in);
		const char *problem;
	} tables[] = {
		{ CATALOG_NAMES, read_text, "a name is unterminated, or longer than the limit of 16 KiB" },
		{ CATALOG_RUN, read_run, "the description of the run is invalid" },
		{ CATALOG_MODULES, read_module, "a module is invalid" },
		{ CATALOG_FRAME_MODULES, read_frame, "a code address is invalid" },
		{ CATALOG_SYMBOL_FRAMES, read_symbols, "a symbol is invalid" },
		{ CATALOG_STACK_PARENTS, read_stacks, "a stack is invalid, or deeper than the limit of 2,048 frames" },
		{ CATALOG_PROCESSES, read_process, "a process is invalid" },
		{ CATALOG_THREADS, read_thread, "a thread is invalid" },
		{ CATALOG_MARKS, read_mark, "a mark is invalid" },
		{ CATALOG_NOTES, read_note, "a note is invalid" },
		{ CATALOG_SUPPRESSIONS, read_suppressions, "a suppression is invalid" },
		{ CATALOG_TUNABLES, read_tunable, "a tunable is invalid" },
		{ CATALOG_SNAPSHOTS, read_snapshot, "a snapshot of resident memory is invalid" },
		{ CATALOG_LOST_ROWS, read_lost_row, "a row of lost blocks is invalid" },
		{ CATALOG_HOLDER_ROWS, read_holder_row, "a holder of blocks is invalid" },
		{ CATALOG_LEAK_CHECKS, read_leak_check, "a leak check is invalid" },
		{ CATALOG_OBSERVATIONS, read_observation, "an observation is invalid" },
		{ CATALOG_FUNCTION_STARTS, read_function_start, "the start of a function is invalid" },
	};

	source->last = (struct catalog_deltas){ 0 };
	for (size_t i = 0; i < LENGTH(tables); i++)
		for (struct cursor *in = &source->sections[tables[i].tag]; cursor_left(in) > 0;)
			if (!tables[i].read_entry(source, in))
				return tables[i].problem;
	return NULL;
}

void catalog_read_more(struct catalog_progress *progress, struct catalog *catalog, struct trace_scanner *scanner,
                       uint64_t limit)
{
	struct entry_source source = { catalog, scanner->sections, &progress->outline, &progress->stack_depths, { 0 } };
	struct trace_outline *outline = &progress->outline;

	while (!scanner->problem && !outline->is_closed) {
		outline->intact_bytes = scanner->next_at;
		if (scanner->next_at >= limit || !trace_scanner_next(scanner))
			break;
		outline->is_closed = scanner->type == PACKET_END;
		if (scanner->type < LENGTH(outline->has_packet))
			outline->has_packet[scanner->type] = true;
		if (scanner->type == PACKET_CATALOG && trace_scanner_unpack(scanner))
			scanner->problem = read_packet(&source);
	}
}

struct trace_outline catalog_read(struct catalog *catalog, struct trace_scanner *scanner, uint64_t limit)
{
	struct catalog_progress progress = { 0 };

	catalog_read_more(&progress, catalog, scanner, limit);
	vec_free(&progress.stack_depths);
	return progress.outline;
}
