#include "recorder/recording.h"

#include <assert.h>
#include <stdio.h>

#include "common/trace/summary.h"
#include "recorder/log.h"

enum { FLUSH_INTERVAL_MS = 500, FULL_PACKET_BYTES = 2 << 20, MAX_NOTES = 200 };

static void warn_of_tunable(void *context UNUSED, const char *warning)
{
	log_info("warning: %s", warning);
}

void recording_init(struct recording *recording, int fd, const char *command, uint64_t sample_bytes, bool with_symbols)
{
	const char *debuginfod = getenv("XTRACK_DEBUGINFOD") ?: getenv("HEAPTRACK_ENABLE_DEBUGINFOD");
	struct catalog *catalog = &recording->catalog;

	*recording = (struct recording){
		.tunables.warn = warn_of_tunable,
		.search.debuginfod = debuginfod && debuginfod[0] == '1',
		.writer = trace_writer_open(fd, 0),
		.full_bytes = FULL_PACKET_BYTES,
	};
	catalog_init(catalog);
	catalog->command = names_intern(&catalog->names, command);
	catalog->started_unix_ms = clock_ns(CLOCK_REALTIME) / 1000000;
	catalog->sample_bytes = sample_bytes;
	catalog->tick_ms = TICK_MS;
	catalog_writer_init(&recording->catalog_writer, catalog, recording->writer);
	recording->samples.packet = (struct packet_builder){ .writer = recording->writer, .type = PACKET_SAMPLES };
	stack_table_init(&recording->stacks);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		event_sink_init(&recording->sinks[ledger], ledger, catalog, recording->writer);
	if (with_symbols)
		recording->symbolizer = symbolizer_create(catalog, &recording->search);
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

bool recording_check_limit(struct recording *recording)
{
	enum { PACKETS_OF_MARGIN = 3, PACKETS_IN_FLIGHT = 32 };

	if (recording->max_bytes == 0 ||
	    projected_size(recording) + PACKETS_IN_FLIGHT * recording->full_bytes < recording->max_bytes)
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

struct recording_result recording_finish(struct recording *recording)
{
	regrowth_finish(&recording->regrowth, &recording->catalog);
	/* The summary is worked out while the last symbols are being found. */
	recording_flush(recording);
	stack_table_destroy(&recording->stacks);

	struct recording_result result = { .totals = write_summary(recording),
		                           .lost_events = recording->catalog.lost_events };

	if (recording->symbolizer)
		symbolizer_finish(recording->symbolizer);
	catalog_writer_write(&recording->catalog_writer, recording->catalog.frames.count, recording->now_ms);
	symbolizer_destroy(recording->symbolizer);
	result.write_error = trace_writer_close(recording->writer, true);
	catalog_writer_destroy(&recording->catalog_writer);
	vec_for(allocator, &recording->allocators)
		linked_allocator_destroy(&allocator->found);
	vec_free(&recording->allocators);
	tunable_report_destroy(&recording->tunables);
	catalog_destroy(&recording->catalog);
	return result;
}
