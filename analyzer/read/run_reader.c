#include "analyzer/read/run_reader.h"

#include <sys/stat.h>

#include "analyzer/read/run_catalog.h"
#include "analyzer/read/trace_events.h"
#include "analyzer/read/trace_gaps.h"
#include "analyzer/read/trace_samples.h"
#include "common/trace/catalog_reader.h"
#include "common/trace/trace_set.h"

enum { IDENTIFYING_BYTES = 256 };

struct run_file {
	char *path;
	struct mapped_file bytes; /* its size follows the file's, beyond the mapping */
	size_t mapped_size;
	uint64_t first_bytes_hash;
	struct trace_scanner for_catalog, for_events;
	struct catalog catalog;
	struct catalog_progress progress;
	const char *damage;
	bool has_given_remarks;
};

struct run_reader {
	struct load_request request;
	struct profile run; /* the catalog and the samples so far */
	struct run_catalog joint;
	struct selection selection;
	struct samples_reader samples;
	struct replay replays[LEDGER_COUNT];
	struct trace_part first_part;
	size_t file_count;
	struct run_file file;
};

struct run_reader *run_reader_create(const struct load_request *request)
{
	struct run_reader *reader = xcalloc(1, sizeof(*reader));

	reader->request = *request;
	catalog_init(&reader->run.catalog);
	reader->joint.ids.to = &reader->run.catalog;
	reader->samples =
		(struct samples_reader){ &reader->run, &reader->selection, &reader->joint.ids, .end_tick = UINT64_MAX };
	return reader;
}

static void close_file(struct run_file *file)
{
	trace_scanner_destroy(&file->for_catalog);
	trace_scanner_destroy(&file->for_events);
	file->bytes.size = file->mapped_size;
	mapped_file_close(&file->bytes);
	catalog_destroy(&file->catalog);
	vec_free(&file->progress.stack_depths);
	free(file->path);
	*file = (struct run_file){ 0 };
}

void run_reader_destroy(struct run_reader *reader)
{
	if (!reader)
		return;
	for (int ledger = 0; reader->file_count > 0 && ledger < LEDGER_COUNT; ledger++)
		replay_finish(&reader->replays[ledger], &reader->run, ledger);
	samples_reader_finish(&reader->samples);
	close_file(&reader->file);
	selection_destroy(&reader->selection);
	run_catalog_destroy(&reader->joint);
	profile_destroy(&reader->run);
	free(reader);
}

/* They hold the time at which the recording began. */
static uint64_t hash_first_bytes(const struct run_file *file)
{
	AUTO_FREE buffer scratch = { 0 };
	size_t size = MIN(file->mapped_size, (size_t)IDENTIFYING_BYTES);
	const uint8_t *bytes = mapped_file_read(&file->bytes, 0, size, &scratch);

	return bytes ? hash_bytes(1, bytes, size) : 0;
}

static void read_catalog(struct run_file *file)
{
	if (!file->damage)
		catalog_read_more(&file->progress, &file->catalog, &file->for_catalog, UINT64_MAX);
	file->damage = file->damage ?: file->for_catalog.problem;
}

/* What a filter or `at` names may be in a later file, so this does not fail. */
static void update_selection(struct run_reader *reader)
{
	struct profile *run = &reader->run;
	struct moment end = moment_find(&run->catalog, &reader->request.at);
	struct xt_error ignored;

	selection_destroy(&reader->selection);
	selection_init(&reader->selection, &run->catalog, &reader->request.filter, "", &ignored);
	run->selected_processes.count = 0;
	for (size_t process = 0; process < run->catalog.processes.count; process++)
		vec_push(&run->selected_processes, selection_has_process(&reader->selection, process));
	reader->samples.end_tick = end.end_tick;
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		reader->replays[ledger].end = end;
}

static void take_catalog(struct run_reader *reader)
{
	struct run_file *file = &reader->file;

	run_catalog_update(&reader->joint);
	reader->run.duration_ms =
		MAX(reader->run.duration_ms, reader->joint.ids.start_ms + file->progress.outline.elapsed_ms);
	if (file->progress.outline.is_closed && !file->has_given_remarks) {
		run_catalog_add_remarks(&reader->joint, &reader->run.catalog);
		file->has_given_remarks = true;
	}
	update_selection(reader);
}

/* NULL if it is sound. */
static const char *read_packet(struct run_reader *reader, struct trace_scanner *scanner)
{
	unsigned ledger = scanner->type - PACKET_EVENTS;

	if (scanner->type != PACKET_SAMPLES && (ledger >= LEDGER_COUNT || reader->replays[ledger].has_ended))
		return NULL;
	if (!trace_scanner_unpack(scanner))
		return scanner->problem;
	if (scanner->type == PACKET_SAMPLES)
		return samples_reader_read(&reader->samples, scanner->sections) ? NULL : "a sample is invalid";
	return trace_events_replay(&reader->replays[ledger], &reader->joint.ids, scanner->sections)
	               ? NULL
	               : "an event is invalid";
}

static void read_events(struct run_reader *reader)
{
	struct run_file *file = &reader->file;
	struct trace_scanner *scanner = &file->for_events;
	uint64_t *intact_bytes = &file->progress.outline.intact_bytes;

	while (scanner->next_at < *intact_bytes) {
		const char *problem = trace_scanner_next(scanner) ? read_packet(reader, scanner)
		                                                  : "the file changed while it was read";

		if (problem) {
			file->damage = problem;
			*intact_bytes = scanner->packet_at;
		}
		if (reader->request.progress)
			reader->request.progress(reader->request.context, scanner->next_at, file->bytes.size);
	}
	samples_reader_thin_out(&reader->samples);
}

static bool open_file(struct run_file *file, const char *path, struct xt_error *err)
{
	file->path = xstrdup(path);
	catalog_init(&file->catalog);
	bool is_open = mapped_file_open(&file->bytes, path, err);

	file->mapped_size = file->bytes.size;
	if (!is_open)
		return false;
	if (!file->bytes.is_mapping || !trace_recognise(file->bytes.data, file->bytes.size))
		return failure(err, "%s: %s", path,
		               file->bytes.size ? "not a trace of xtrack in a regular file" : "the file is empty");
	if (!trace_scanner_init(&file->for_catalog, &file->bytes, path, err) ||
	    !trace_scanner_init(&file->for_events, &file->bytes, path, err))
		return false;
	file->first_bytes_hash = hash_first_bytes(file);
	file->for_events.skipped_types = ~(1u << PACKET_SAMPLES | 3u << PACKET_EVENTS);
	read_catalog(file);
	return file->progress.outline.has_run || failure(err, "%s: nothing in the trace can be read: %s", path,
	                                                 file->damage ?: "it is cut short before its first records");
}

static void begin_run(struct run_reader *reader)
{
	const struct catalog *first = &reader->file.catalog;
	struct catalog *catalog = &reader->run.catalog;

	reader->first_part = reader->file.for_catalog.part;
	catalog->command = catalog_import_name(catalog, first, first->command);
	catalog->started_unix_ms = first->started_unix_ms;
	catalog->sample_bytes = first->sample_bytes;
	catalog->tick_ms = first->tick_ms;
	catalog->windowed = first->windowed;
	update_selection(reader);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++) {
		replay_init(&reader->replays[ledger], ledger, &reader->selection, &reader->request);
		reader->replays[ledger].first_part = reader->first_part;
	}
}

static void end_file(struct run_reader *reader, struct catalog *catalog, bool is_being_recorded)
{
	const struct run_file *file = &reader->file;

	if (!file->has_given_remarks)
		run_catalog_add_remarks(&reader->joint, catalog);
	if (is_being_recorded && !file->damage && reader->request.is_followed) {
		catalog_note(catalog, NOTE_INFO, "The program is running, so \"leaked\" is what is live now.");
		return;
	}
	trace_note_gap(catalog, &(struct trace_gap){ .path = reader->first_part.run ? file->path : NULL,
	                                             .outline = &file->progress.outline,
	                                             .damage = file->damage,
	                                             .file = &file->bytes,
	                                             .is_being_recorded = is_being_recorded,
	                                             .end_ms = reader->run.duration_ms });
}

bool run_reader_add_file(struct run_reader *reader, const char *path, struct xt_error *err)
{
	struct run_file *file = &reader->file;
	const struct catalog *catalog = &reader->run.catalog;

	if (reader->file_count > 0) {
		run_reader_catch_up(reader);
		end_file(reader, &reader->run.catalog, false);
		close_file(file);
	}
	if (!open_file(file, path, err))
		return false;
	if (reader->file_count++ == 0)
		begin_run(reader);
	const struct trace_part *part = &file->for_catalog.part;

	if (part->run != reader->first_part.run || part->start_ms < reader->first_part.start_ms ||
	    file->catalog.tick_ms != catalog->tick_ms || file->catalog.sample_bytes != catalog->sample_bytes ||
	    (part->start_ms - reader->first_part.start_ms) / catalog->tick_ms >= UINT32_MAX)
		return failure(err, "%s: it does not follow the file before it", path);
	run_catalog_begin_file(&reader->joint, &file->catalog, part, part->start_ms - reader->first_part.start_ms);
	take_catalog(reader);
	for (int ledger = 0; reader->file_count > 1 && ledger < LEDGER_COUNT; ledger++)
		replay_begin_part(&reader->replays[ledger], reader->joint.ids.start_ms / catalog->tick_ms);
	read_events(reader);
	return true;
}

bool run_reader_catch_up(struct run_reader *reader)
{
	struct run_file *file = &reader->file;
	struct stat status;

	if (fstat(file->bytes.fd, &status) != 0 || (size_t)status.st_size < file->bytes.size ||
	    hash_first_bytes(file) != file->first_bytes_hash)
		return false;
	if ((size_t)status.st_size > file->bytes.size) {
		file->bytes.size = status.st_size;
		read_catalog(file);
		take_catalog(reader);
		read_events(reader);
	}
	return true;
}

bool run_reader_is_continued_by(const struct run_reader *reader, const char *path)
{
	const struct trace_part *last = &reader->file.for_catalog.part, next = trace_part_of(path);

	return next.run && next.run == last->run && next.index == last->index + 1;
}

static size_t entries_of(const struct catalog *catalog)
{
	enum { ENTRIES_PER_PROCESS = 16 };

	return catalog->stacks.count + catalog->threads.count + catalog->processes.count * ENTRIES_PER_PROCESS +
	       catalog->marks.count + catalog->observations.count + catalog->leaks.lost.count +
	       catalog->leaks.holders.count;
}

bool run_reader_is_mostly_past(const struct run_reader *reader)
{
	enum { FEW_ENTRIES = 50000, FACTOR = 4 };

	return entries_of(&reader->run.catalog) > FEW_ENTRIES + FACTOR * entries_of(&reader->file.catalog);
}

static int by_process_and_time(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;

	return COMPARE(a->kind, b->kind) ?: COMPARE(a->process, b->process) ?: COMPARE(a->values[0], b->values[0]);
}

static void copy_samples(const struct run_reader *reader, struct profile *profile)
{
	struct samples_reader samples = reader->samples;

	vec_unshare(&profile->selected_processes);
	vec_unshare(&profile->kernel);
	vec_unshare(&profile->rss);
	samples.profile = profile;
	samples.traffic_of_stack = (struct idmap){ 0 };
	vec_unshare(&samples.rss_of_process);
	samples_reader_finish(&samples);
}

bool run_reader_result(struct run_reader *reader, const char *next_path, struct profile *profile, struct xt_error *err)
{
	const struct run_file *file = &reader->file;
	bool is_closed = file->progress.outline.is_closed;
	struct selection selection;

	*profile = reader->run;
	profile->catalog = catalog_copy(&reader->run.catalog);
	/* A recorder lets go of a finished file only once the next is there. */
	profile->is_being_recorded = (!is_closed || reader->first_part.run) &&
	                             (trace_is_being_recorded(file->bytes.fd) ||
	                              (next_path && run_reader_is_continued_by(reader, next_path)));
	profile->unfinished = !is_closed || profile->is_being_recorded;
	copy_samples(reader, profile);
	end_file(reader, &profile->catalog, profile->is_being_recorded);
	trace_note_part(&profile->catalog, &reader->first_part);
	vec_sort(&profile->catalog.observations, by_process_and_time);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++) {
		struct replay replay = replay_copy(&reader->replays[ledger]);

		if (!is_closed)
			replay_advance(&replay, profile->duration_ms / profile->catalog.tick_ms);
		replay_finish(&replay, profile, ledger);
	}
	bool is_selected = selection_init(&selection, &profile->catalog, &reader->request.filter, file->path, err);

	if (is_selected)
		selection_filter_leak_checks(&selection, profile);
	selection_destroy(&selection);
	return is_selected && profile_complete(profile, file->path, &reader->request, err);
}
