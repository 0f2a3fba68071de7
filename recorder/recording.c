#include "recorder/recording.h"

#include <assert.h>
#include <stdio.h>
#include <unistd.h>

#include "common/trace/summary.h"
#include "recorder/log.h"

enum { FLUSH_INTERVAL_MS = 500, FULL_PACKET_BYTES = 2 << 20, MAX_NOTES = 200 };

static void warn_of_tunable(void *context UNUSED, const char *warning)
{
	log_info("warning: %s", warning);
}

static void open_file(struct recording *recording, int fd)
{
	struct catalog *catalog = &recording->catalog;

	recording->writer = trace_writer_open_part(fd, &recording->part);
	catalog_init(catalog);
	catalog->tick_ms = TICK_MS;
	catalog_writer_init(&recording->catalog_writer, catalog, recording->writer);
	recording->samples =
		(struct samples_writer){ .packet = { .writer = recording->writer, .type = PACKET_SAMPLES } };
	stack_table_init(&recording->stacks);
}

static void open_sinks(struct recording *recording)
{
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++) {
		event_sink_init(&recording->sinks[ledger], ledger, &recording->catalog, recording->writer);
		recording->sinks[ledger].earlier_marks = recording->part.earlier_marks;
	}
}

static void begin(struct recording *recording, int fd, const char *command, uint64_t sample_bytes, bool with_symbols,
                  uint64_t run)
{
	const char *debuginfod = getenv("XTRACK_DEBUGINFOD") ?: getenv("HEAPTRACK_ENABLE_DEBUGINFOD");
	struct catalog *catalog = &recording->catalog;

	*recording = (struct recording){
		.part.run = run,
		.tunables.warn = warn_of_tunable,
		.search.debuginfod = debuginfod && debuginfod[0] == '1',
		.full_bytes = FULL_PACKET_BYTES,
	};
	open_file(recording, fd);
	catalog->command = names_intern(&catalog->names, command);
	catalog->started_unix_ms = clock_ns(CLOCK_REALTIME) / 1000000;
	catalog->sample_bytes = sample_bytes;
	open_sinks(recording);
	if (with_symbols)
		recording->symbolizer = symbolizer_create(catalog, &recording->search);
}

void recording_init(struct recording *recording, int fd, const char *command, uint64_t sample_bytes, bool with_symbols)
{
	begin(recording, fd, command, sample_bytes, with_symbols, 0);
}

void recording_init_set(struct recording *recording, int fd, const char *command, uint64_t sample_bytes,
                        bool with_symbols)
{
	begin(recording, fd, command, sample_bytes, with_symbols, hash_word(clock_ns(CLOCK_REALTIME), getpid()) | 1);
}

enum process_id recording_add_process(struct recording *recording, struct process process)
{
	process.started_ms = recording->now_ms;
	vec_push(&recording->catalog.processes, process);
	return recording->catalog.processes.count - 1;
}

struct process *recording_edit_process(struct recording *recording, enum process_id process)
{
	assert(process < recording->catalog.processes.count);
	vec_push(&recording->catalog_writer.changed_processes, process);
	return &recording->catalog.processes.items[process];
}

void recording_end_process(struct recording *recording, enum process_id id, enum ending ending, uint32_t code)
{
	struct process *process = recording_edit_process(recording, id);

	process->ending = ending;
	process->ending_code = code;
	process->ended_ms = recording->now_ms;
	recording_advance(recording, recording->now_ms / TICK_MS);
	for (struct event_sink *sink = recording->sinks; sink < recording->sinks + LEDGER_COUNT; sink++) {
		event_sink_catch_up(sink, recording->tick);
		event_sink_end_process(sink, id);
	}
	samples_writer_add_rss(&recording->samples, recording->now_ms, id, 0);
}

void recording_mark(struct recording *recording, enum process_id process, name_id name)
{
	vec_push(&recording->catalog.marks, (struct mark){ name, process, recording->tick * TICK_MS });
	for (struct event_sink *sink = recording->sinks; sink < recording->sinks + LEDGER_COUNT; sink++) {
		event_write_operation(&sink->events, OP_MARK);
		recording_flush_if_full(recording, sink);
	}
}

void recording_note(struct recording *recording, enum note_level level, const char *format, ...)
{
	char text[2048];

	FORMAT_ARGUMENTS(text, format);

	const char *kept =
		recording->catalog.notes.count < MAX_NOTES ? text : "There were more remarks than a trace keeps.";

	if (catalog_note(&recording->catalog, level, "%s", kept) && level != NOTE_INFO &&
	    (level == NOTE_INCOMPLETE || !log_is_quiet))
		complain("warning: %s", kept);
}

/* Returns how many frames have their final names. */
static size_t collect_symbols(struct recording *recording)
{
	return recording->symbolizer ? symbolizer_poll(recording->symbolizer) : recording->catalog.frames.count;
}

void recording_flush(struct recording *recording)
{
	catalog_writer_write(&recording->catalog_writer, collect_symbols(recording), recording->now_ms);
	samples_writer_submit(&recording->samples);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		event_writer_submit(&recording->sinks[ledger].events);
	recording->flushed_ms = recording->now_ms;
	recording_check_limit(recording);
}

void recording_maintain(struct recording *recording)
{
	tallier_release_if_idle(&recording->tallier, recording_run_ms(recording));
	if (recording->now_ms - recording->flushed_ms >= FLUSH_INTERVAL_MS ||
	    packet_builder_size(&recording->samples.packet) > FULL_PACKET_BYTES)
		recording_flush(recording);
	else
		collect_symbols(recording);
}

/* About how large the file would be if the recording ended now, but for frames that wait to be written. */
static uint64_t projected_size(struct recording *recording)
{
	/* Generous guesses at what the parts that are still to come take once they are compressed. */
	enum { BYTES_PER_NEW_STACK = 2, BYTES_PER_FRAME = 24, SUMMARY_BYTES_PER_CLASS = 5, FIXED_BYTES = 2048 };
	const struct catalog *catalog = &recording->catalog;
	const struct event_sink *heap = &recording->sinks[LEDGER_HEAP];

	return trace_writer_size(recording->writer) + event_writer_size(&heap->events) / 2 +
	       (catalog->stacks.count - recording->catalog_writer.written.stacks) * BYTES_PER_NEW_STACK +
	       (catalog->frames.count - recording->catalog_writer.written.named_frames) * BYTES_PER_FRAME +
	       MIN(heap->counter.classes.count, catalog->stacks.count) * SUMMARY_BYTES_PER_CLASS + FIXED_BYTES;
}

void recording_limit_size(struct recording *recording, uint64_t max_bytes)
{
	enum { PACKETS_PER_LIMIT = 32 };

	recording->max_bytes = max_bytes;
	recording->full_bytes = MIN(recording->full_bytes, max_bytes / PACKETS_PER_LIMIT);
}

bool recording_has_room(struct recording *recording, uint64_t bytes)
{
	enum { PACKETS_IN_FLIGHT = 32 };

	return recording->max_bytes == 0 ||
	       projected_size(recording) + PACKETS_IN_FLIGHT * recording->full_bytes + bytes < recording->max_bytes;
}

bool recording_check_limit(struct recording *recording)
{
	enum { PACKETS_OF_MARGIN = 3 };

	if (recording_has_room(recording, 0))
		return recording->is_at_limit;
	trace_writer_sync(recording->writer);
	recording->is_at_limit |=
		projected_size(recording) + PACKETS_OF_MARGIN * recording->full_bytes >= recording->max_bytes;
	return recording->is_at_limit;
}

static struct costs write_summary(struct recording *recording)
{
	struct costs totals = { 0 };

	for (int id = 0; id < LEDGER_COUNT; id++) {
		struct ledger ledger;

		/* Without a summary, readers replay the events. */
		if (event_sink_finish(&recording->sinks[id], &ledger))
			summary_write(recording->writer, id, &ledger);
		totals = id == LEDGER_HEAP ? ledger.totals : totals;
		ledger_destroy(&ledger);
	}
	return totals;
}

int recording_end_file(struct recording *recording)
{
	struct costs *totals = &recording->earlier_totals;

	regrowth_finish(&recording->regrowth, &recording->catalog);
	/* The summary is worked out while the last symbols are being found. */
	recording_flush(recording);
	if (!recording->part.run)
		stack_table_destroy(&recording->stacks);

	struct costs own = write_summary(recording);

	totals->allocations += own.allocations;
	totals->temporary += own.temporary;
	totals->leaked_allocations += own.leaked_allocations;
	totals->peak_bytes = MAX(totals->peak_bytes, own.peak_bytes);
	recording->earlier_lost_events += recording->catalog.lost_events;
	if (recording->symbolizer)
		symbolizer_finish(recording->symbolizer);
	catalog_writer_write(&recording->catalog_writer, recording->catalog.frames.count, recording->now_ms);
	catalog_writer_destroy(&recording->catalog_writer);
	return trace_writer_close(recording->writer, true);
}

static void earlier_file_destroy(struct earlier_file *earlier)
{
	catalog_destroy(&earlier->catalog);
	stack_table_destroy(&earlier->stacks);
	free(earlier->carried_stacks);
}

/* What a file misses, the later ones miss too. */
static void carry_remarks(struct catalog *to, const struct catalog *from)
{
	vec_for(note, &from->notes)
		if (note->level == NOTE_INCOMPLETE)
			catalog_note(to, note->level, "%s", catalog_text(from, note->text));
	if (from->lost_events > 0)
		catalog_note(to, NOTE_INCOMPLETE,
		             "Events were lost earlier in the run, so blocks that look live may have been freed.");
	vec_for(text, &from->suppressions)
		vec_push(&to->suppressions, catalog_import_name(to, from, *text));
}

void recording_begin_file(struct recording *recording, int fd, uint64_t shift_ms, size_t carried_processes)
{
	struct catalog *catalog = &recording->catalog;
	const struct catalog *earlier = &recording->earlier.catalog;

	earlier_file_destroy(&recording->earlier);
	recording->earlier =
		(struct earlier_file){ *catalog, recording->stacks, xcalloc(catalog->stacks.count, sizeof(uint32_t)) };
	recording->part.index++;
	recording->part.start_ms += shift_ms;
	recording->part.earlier_marks += earlier->marks.count;
	recording->part.carried_processes = carried_processes;
	recording->now_ms -= shift_ms;
	recording->tick = recording->flushed_ms = 0;
	open_file(recording, fd);
	catalog->command = catalog_import_name(catalog, earlier, earlier->command);
	catalog->started_unix_ms = clock_ns(CLOCK_REALTIME) / 1000000 - recording->now_ms;
	catalog->sample_bytes = earlier->sample_bytes;
	catalog->windowed = earlier->windowed;
	open_sinks(recording);
	recording->stacks.module_of_salt = recording->earlier.stacks.module_of_salt;
	recording->earlier.stacks.module_of_salt = (struct idmap){ 0 };
	for (const struct module *module = earlier->modules.items + 1; module <= vec_last(&earlier->modules); module++)
		vec_push(&catalog->modules,
		         (struct module){ catalog_import_name(catalog, earlier, module->path),
		                          catalog_import_name(catalog, earlier, module->build_id), module->detail });
	carry_remarks(catalog, earlier);
}

struct recording_result recording_finish(struct recording *recording)
{
	struct recording_result result = { .write_error = recording_end_file(recording) };

	result.totals = recording->earlier_totals;
	result.lost_events = recording->earlier_lost_events;
	symbolizer_destroy(recording->symbolizer);
	tallier_destroy(&recording->tallier);
	vec_for(allocator, &recording->allocators)
		linked_allocator_destroy(&allocator->found);
	vec_free(&recording->allocators);
	tunable_report_destroy(&recording->tunables);
	stack_table_destroy(&recording->stacks);
	earlier_file_destroy(&recording->earlier);
	catalog_destroy(&recording->catalog);
	return result;
}
