#include "analyzer/read/trace_reader.h"

#include <inttypes.h>

#include "analyzer/read/trace_events.h"
#include "analyzer/read/trace_gaps.h"
#include "analyzer/read/trace_samples.h"
#include "common/trace/catalog_reader.h"
#include "common/trace/scanner.h"
#include "common/trace/summary.h"
#include "common/trace/trace_set.h"

struct trace_reader {
	struct profile *profile;
	const struct load_request *request;
	struct trace_scanner scanner;
	struct selection selection;
	struct translation same_ids;
	struct trace_outline outline; /* reading stops at its `intact_bytes` */
	const char *damage;           /* what is wrong with the packet there; NULL if it is only cut */
};

static void stop_at_damage(struct trace_reader *reader, const char *problem)
{
	reader->outline.intact_bytes = reader->scanner.packet_at;
	reader->damage = problem;
}

/* Returns whether there is a catalog to speak of. */
static bool read_catalog(struct trace_reader *reader)
{
	struct trace_scanner *scanner = &reader->scanner;
	struct profile *profile = reader->profile;

	reader->outline = catalog_read(&profile->catalog, scanner, UINT64_MAX);
	reader->damage = scanner->problem;
	profile->unfinished = !reader->outline.is_closed;
	profile->is_being_recorded =
		profile->unfinished && scanner->file->is_mapping && trace_is_being_recorded(scanner->file->fd);
	profile->duration_ms = reader->outline.elapsed_ms;
	if (!profile->unfinished && scanner->next_at < scanner->file->size)
		catalog_note(&profile->catalog, NOTE_INCOMPLETE,
		             "%" PRIu64
		             " bytes after the end of the trace were not read. To add traces up, give each as a "
		             "file of its own.",
		             scanner->file->size - scanner->next_at);
	return reader->outline.has_run;
}

static bool next_intact_packet(struct trace_reader *reader)
{
	struct trace_scanner *scanner = &reader->scanner;

	if (scanner->next_at >= reader->outline.intact_bytes)
		return false;
	if (trace_scanner_next(scanner))
		return true;
	stop_at_damage(reader, "the file changed while it was read");
	return false;
}

static bool unpack(struct trace_reader *reader)
{
	bool unpacked = trace_scanner_unpack(&reader->scanner);

	if (!unpacked)
		stop_at_damage(reader, reader->scanner.problem);
	return unpacked;
}

static bool has_summary(const struct trace_reader *reader)
{
	const bool *has_packet = &reader->outline.has_packet[PACKET_SUMMARY];

	return !reader->profile->unfinished && has_packet[LEDGER_HEAP] && has_packet[LEDGER_MAPPED];
}

static bool wants_part(const struct load_request *request)
{
	return !filter_is_empty(&request->filter) || request->at.set;
}

static bool needs_events(const struct load_request *request)
{
	return request->detailed_timeline || request->force_replay || request->observe;
}

/* Which functions are wrappers must not depend on a filter. */
static void set_summary_aside(struct trace_reader *reader)
{
	struct profile *profile = reader->profile;

	for (struct ledger *ledger = profile->ledgers; ledger < profile->ledgers + LEDGER_COUNT; ledger++) {
		for (size_t row = 0; wants_part(reader->request) && row < ledger->stacks.count; row++)
			vec_push(&profile->unfiltered_stacks, ledger->stacks.items[row]);
		ledger_destroy(ledger);
	}
}

/* Returns false, with empty ledgers, if the summary is of no use. The events can then stand in for it. */
static bool read_samples_and_summary(struct trace_reader *reader, bool with_summary)
{
	struct trace_scanner *scanner = &reader->scanner;
	struct profile *profile = reader->profile;
	struct samples_reader samples = { profile, &reader->selection, &reader->same_ids,
		                          .end_tick = moment_find(&profile->catalog, &reader->request->at).end_tick };

	trace_scanner_rewind(scanner);
	scanner->skipped_types = ~(1u << PACKET_SAMPLES | (with_summary ? 3u << PACKET_SUMMARY : 0));
	while (next_intact_packet(reader)) {
		unsigned ledger = scanner->type - PACKET_SUMMARY;

		if (scanner->type == PACKET_SAMPLES && unpack(reader) &&
		    !samples_reader_read(&samples, scanner->sections))
			stop_at_damage(reader, "a sample is invalid");
		if (ledger < LEDGER_COUNT && with_summary)
			with_summary = trace_scanner_unpack(scanner) &&
			               summary_read(&profile->ledgers[ledger], &profile->catalog, scanner->sections);
	}
	samples_reader_finish(&samples);

	const struct ledger *heap = &profile->ledgers[LEDGER_HEAP];

	with_summary = with_summary && !reader->damage &&
	               heap->stack_variances.count == (profile->catalog.sample_bytes ? heap->stacks.count : 0);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		with_summary = with_summary && summary_is_consistent(&profile->ledgers[ledger], &profile->catalog);
	for (int ledger = 0; !with_summary && ledger < LEDGER_COUNT; ledger++)
		ledger_destroy(&profile->ledgers[ledger]);
	return with_summary;
}

static void replay_events(struct trace_reader *reader)
{
	struct trace_scanner *scanner = &reader->scanner;
	const struct load_request *request = reader->request;
	struct replay replays[LEDGER_COUNT];

	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++) {
		replay_init(&replays[ledger], ledger, &reader->selection, request);
		replays[ledger].first_part = scanner->part;
	}
	trace_scanner_rewind(scanner);
	scanner->skipped_types = ~(3u << PACKET_EVENTS);
	while (next_intact_packet(reader)) {
		unsigned ledger = scanner->type - PACKET_EVENTS;

		if (ledger < LEDGER_COUNT && !replays[ledger].has_ended && unpack(reader) &&
		    !trace_events_replay(&replays[ledger], &reader->same_ids, scanner->sections))
			stop_at_damage(reader, "an event is invalid");
		if (request->progress)
			request->progress(request->context, scanner->next_at, scanner->file->size);
	}
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++) {
		if (reader->profile->unfinished)
			replay_advance(&replays[ledger],
			               reader->profile->duration_ms / reader->profile->catalog.tick_ms);
		replay_finish(&replays[ledger], reader->profile, ledger);
	}
}

static bool read_packets(struct trace_reader *reader, const char *path, struct xt_error *err)
{
	struct profile *profile = reader->profile;

	if (!read_catalog(reader))
		return failure(err, "%s: nothing in the trace can be read: %s", path,
		               reader->damage ? reader->damage : "it is cut short before its first records");
	if (!selection_init(&reader->selection, &profile->catalog, &reader->request->filter, path, err))
		return false;
	for (size_t process = 0; process < profile->catalog.processes.count; process++)
		vec_push(&profile->selected_processes, selection_has_process(&reader->selection, process));

	bool is_part = wants_part(reader->request);

	profile->from_summary =
		read_samples_and_summary(reader, has_summary(reader) && (is_part || !needs_events(reader->request))) &&
		!is_part && profile->ledgers[LEDGER_HEAP].has_histories;
	if (!profile->from_summary) {
		set_summary_aside(reader);
		replay_events(reader);
	}
	selection_filter_leak_checks(&reader->selection, profile);
	trace_note_gap(&profile->catalog,
	               &(struct trace_gap){ NULL, reader->scanner.file, &reader->outline, reader->damage,
	                                    profile->is_being_recorded, profile->duration_ms });
	trace_note_part(&profile->catalog, &reader->scanner.part);
	return true;
}

bool trace_read(struct profile *profile, const char *path, const struct mapped_file *file,
                const struct load_request *request, struct xt_error *err)
{
	struct trace_reader reader = { .profile = profile, .request = request, .same_ids.from = &profile->catalog };
	bool read = trace_scanner_init(&reader.scanner, file, path, err) && read_packets(&reader, path, err);

	selection_destroy(&reader.selection);
	trace_scanner_destroy(&reader.scanner);
	return read;
}
