#include "common/trace/catalog_writer.h"

#include <string.h>

#include "common/protocol/limits.h"
#include "common/trace/leak_check_format.h"

/* Starts an entry. Differences start from 0 in each packet. */
static buffer *entry_in(struct catalog_writer *writer, enum catalog_section tag)
{
	packet_builder_next_entry(&writer->packet);
	if (writer->packet.entries == 0)
		writer->last = (struct catalog_deltas){ 0 };
	return &writer->packet.sections[tag];
}

static void put_difference(buffer *out, uint64_t *last, uint64_t value)
{
	buffer_signed(out, (int64_t)(value - *last));
	*last = value;
}

void catalog_writer_init(struct catalog_writer *writer, const struct catalog *catalog, struct trace_writer *trace)
{
	*writer = (struct catalog_writer){
		.catalog = catalog,
		.packet = { .writer = trace, .type = PACKET_CATALOG },
		.written = { .names = 1, .frames = 1, .named_frames = 1, .stacks = 1 },
	};
	vec_extend(&writer->written_modules, 1);
}

void catalog_writer_resume(struct catalog_writer *writer)
{
	const struct catalog *catalog = writer->catalog;

	writer->written = (__typeof__(writer->written)){
		.names = names_count(&catalog->names),
		.frames = catalog->frames.count,
		.named_frames = 1,
		.stacks = catalog->stacks.count,
		.processes = catalog->processes.count,
		.threads = catalog->threads.count,
		.marks = catalog->marks.count,
		.notes = catalog->notes.count,
		.suppressions = catalog->suppressions.count,
		.tunables = catalog->tunables.count,
		.snapshots = catalog->snapshots.count,
		.lost_rows = catalog->leaks.lost.count,
		.holder_rows = catalog->leaks.holders.count,
		.leak_checks = catalog->leaks.checks.count,
		.observations = catalog->observations.count,
	};
}

static void write_names(struct catalog_writer *writer)
{
	for (; writer->written.names < names_count(&writer->catalog->names); writer->written.names++) {
		const char *text = catalog_text(writer->catalog, writer->written.names);
		buffer *out = entry_in(writer, CATALOG_NAMES);

		buffer_bytes(out, text, strnlen(text, LIMIT_NAME_BYTES));
		vec_push(out, 0);
	}
}

static void write_modules(struct catalog_writer *writer)
{
	for (size_t id = 1; id < writer->catalog->modules.count; id++) {
		const struct module *module = &writer->catalog->modules.items[id];

		if (id < writer->written_modules.count &&
		    memcmp(module, &writer->written_modules.items[id], sizeof(*module)) == 0)
			continue;
		buffer_numbers(entry_in(writer, CATALOG_MODULES), id, module->path, module->build_id, module->detail);
		vec_extend(&writer->written_modules, id + 1);
		writer->written_modules.items[id] = *module;
	}
}

static void write_symbols(struct catalog_writer *writer, size_t id)
{
	const struct frame *frame = &writer->catalog->frames.items[id];
	size_t count = MIN(frame->symbol_count, LIMIT_INLINED_FRAMES);
	buffer *frames = entry_in(writer, CATALOG_SYMBOL_FRAMES), *sections = writer->packet.sections;

	put_difference(frames, &writer->last.symbol_frame, id);
	buffer_varint(frames, count);
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = &writer->catalog->symbols.items[frame->first_symbol + i];

		put_difference(&sections[CATALOG_SYMBOL_NAMES], &writer->last.function, symbol->function);
		put_difference(&sections[CATALOG_SYMBOL_NAMES], &writer->last.file, symbol->file);
		put_difference(&sections[CATALOG_SYMBOL_LINES], &writer->last.line, symbol->line);
	}
}

static void write_function_start(struct catalog_writer *writer, size_t id)
{
	buffer *out = entry_in(writer, CATALOG_FUNCTION_STARTS);

	put_difference(out, &writer->last.bounded_frame, id);
	buffer_varint(out, writer->catalog->frames.items[id].into_function);
}

static void write_code(struct catalog_writer *writer, size_t named_frames)
{
	const struct catalog *catalog = writer->catalog;

	for (; writer->written.frames < catalog->frames.count; writer->written.frames++) {
		const struct frame *frame = &catalog->frames.items[writer->written.frames];

		buffer_varint(entry_in(writer, CATALOG_FRAME_MODULES), frame->module);
		put_difference(&writer->packet.sections[CATALOG_FRAME_OFFSETS], &writer->last.offset, frame->offset);
	}
	vec_for(id, &writer->changed_frames)
		if (*id < writer->written.named_frames)
			write_symbols(writer, *id);
	writer->changed_frames.count = 0;
	for (; writer->written.named_frames < named_frames; writer->written.named_frames++) {
		if (catalog->frames.items[writer->written.named_frames].symbol_count > 0)
			write_symbols(writer, writer->written.named_frames);
		else if (catalog->frames.items[writer->written.named_frames].into_function > 0)
			write_function_start(writer, writer->written.named_frames);
	}
	for (; writer->written.stacks < catalog->stacks.count; writer->written.stacks++) {
		struct stack_node node = catalog->stacks.items[writer->written.stacks];

		buffer_varint(entry_in(writer, CATALOG_STACK_PARENTS), writer->written.stacks - 1 - node.parent);
		buffer_varint(&writer->packet.sections[CATALOG_STACK_FRAMES], node.frame);
	}
}

static void write_process(struct catalog_writer *writer, size_t id)
{
	const struct process *process = &writer->catalog->processes.items[id];

	buffer_numbers(entry_in(writer, CATALOG_PROCESSES), id, process->pid, process->parent_pid, process->command,
	               process->allocator, process->ending, process->ending_code, process->started_ms,
	               process->ended_ms, process->peak_rss_bytes);
}

static void write_thread(struct catalog_writer *writer, size_t id)
{
	const struct thread *thread = &writer->catalog->threads.items[id];

	buffer_numbers(entry_in(writer, CATALOG_THREADS), id, thread->process, thread->tid, thread->name);
}

static void write_processes_and_threads(struct catalog_writer *writer)
{
	vec_for(id, &writer->changed_processes)
		if (*id < writer->written.processes)
			write_process(writer, *id);
	while (writer->written.processes < writer->catalog->processes.count)
		write_process(writer, writer->written.processes++);
	vec_for(id, &writer->changed_threads)
		if (*id < writer->written.threads)
			write_thread(writer, *id);
	while (writer->written.threads < writer->catalog->threads.count)
		write_thread(writer, writer->written.threads++);
	writer->changed_processes.count = writer->changed_threads.count = 0;
}

static void write_snapshot(buffer *out, const struct resident_snapshot *snapshot)
{
	size_t pinning = MIN(snapshot->pinning.count, LIMIT_SNAPSHOT_ROWS);
	size_t libraries = MIN(snapshot->libraries.count, LIMIT_SNAPSHOT_ROWS);

	buffer_numbers(out, snapshot->process, snapshot->moment, snapshot->time_ms);
	buffer_array(out, snapshot->part_bytes, PART_COUNT);
	buffer_varint(out, snapshot->facts.count);
	buffer_array(out, snapshot->facts.items, snapshot->facts.count);
	buffer_varint(out, pinning);
	for (size_t i = 0; i < pinning; i++)
		buffer_numbers(out, snapshot->pinning.items[i].stack, snapshot->pinning.items[i].pinned_bytes);
	buffer_varint(out, libraries);
	for (size_t i = 0; i < libraries; i++)
		buffer_numbers(out, snapshot->libraries.items[i].path, snapshot->libraries.items[i].resident_bytes);
}

static void write_remarks(struct catalog_writer *writer)
{
	const struct catalog *catalog = writer->catalog;

	for (; writer->written.marks < catalog->marks.count; writer->written.marks++) {
		const struct mark *mark = &catalog->marks.items[writer->written.marks];

		buffer_numbers(entry_in(writer, CATALOG_MARKS), mark->name, mark->process, mark->time_ms);
	}
	for (; writer->written.notes < catalog->notes.count; writer->written.notes++) {
		const struct note *note = &catalog->notes.items[writer->written.notes];

		buffer_numbers(entry_in(writer, CATALOG_NOTES), note->level, note->text);
	}
	while (writer->written.suppressions < catalog->suppressions.count)
		buffer_varint(entry_in(writer, CATALOG_SUPPRESSIONS),
		              catalog->suppressions.items[writer->written.suppressions++]);
	for (; writer->written.tunables < catalog->tunables.count; writer->written.tunables++) {
		const struct tunable_setting *setting = &catalog->tunables.items[writer->written.tunables];

		buffer_numbers(entry_in(writer, CATALOG_TUNABLES), (uint32_t)(setting->process + 1), setting->name,
		               setting->source, setting->warning, setting->value);
	}
	while (writer->written.snapshots < catalog->snapshots.count)
		write_snapshot(entry_in(writer, CATALOG_SNAPSHOTS),
		               &catalog->snapshots.items[writer->written.snapshots++]);
}

static void write_observations(struct catalog_writer *writer)
{
	while (writer->written.observations < writer->catalog->observations.count) {
		const struct observation *seen = &writer->catalog->observations.items[writer->written.observations++];
		buffer *out = entry_in(writer, CATALOG_OBSERVATIONS);

		buffer_numbers(out, seen->kind, seen->process, seen->stack, seen->name, seen->other_name);
		buffer_array(out, seen->values, OBSERVATION_VALUES);
	}
}

static void write_leak_checks(struct catalog_writer *writer)
{
	const struct leak_checks *leaks = &writer->catalog->leaks;

	while (writer->written.lost_rows < leaks->lost.count)
		lost_row_write(entry_in(writer, CATALOG_LOST_ROWS), &leaks->lost.items[writer->written.lost_rows++]);
	while (writer->written.holder_rows < leaks->holders.count)
		holder_row_write(entry_in(writer, CATALOG_HOLDER_ROWS),
		                 &leaks->holders.items[writer->written.holder_rows++]);
	while (writer->written.leak_checks < leaks->checks.count)
		leak_check_write(entry_in(writer, CATALOG_LEAK_CHECKS),
		                 &leaks->checks.items[writer->written.leak_checks++]);
}

void catalog_writer_write(struct catalog_writer *writer, size_t named_frames, uint64_t elapsed_ms)
{
	const struct catalog *catalog = writer->catalog;

	/* Each entry comes after those that it names, so a packet may end anywhere. */
	writer->last = (struct catalog_deltas){ 0 };
	write_names(writer);
	buffer_numbers(entry_in(writer, CATALOG_RUN), catalog->command, catalog->started_unix_ms, catalog->sample_bytes,
	               catalog->tick_ms, catalog->windowed, catalog->lost_events, catalog->missed_frees, elapsed_ms);
	write_modules(writer);
	write_code(writer, named_frames);
	write_processes_and_threads(writer);
	write_remarks(writer);
	write_leak_checks(writer);
	write_observations(writer);
	packet_builder_submit(&writer->packet);
}

void catalog_writer_destroy(struct catalog_writer *writer)
{
	vec_free(&writer->written_modules);
	vec_free(&writer->changed_processes);
	vec_free(&writer->changed_threads);
	vec_free(&writer->changed_frames);
}
