#include "analyzer/read/profile.h"

#include <strings.h>

#include "analyzer/read/heaptrack_reader.h"
#include "analyzer/read/moment.h"
#include "analyzer/read/run_files.h"
#include "analyzer/read/run_reader.h"
#include "analyzer/read/trace_reader.h"
#include "common/trace/scanner.h"

/* The timeline counts in whole ticks, which the run does not. */
static void end_timeline_with_run(struct ledger *ledger, uint64_t duration_ms)
{
	size_t count = ledger->timeline.count;
	uint64_t earliest = count > 1 ? ledger->timeline.items[count - 2].time_ms + 1 : 1;

	if (count > 0 && vec_last(&ledger->timeline)->time_ms > duration_ms)
		vec_last(&ledger->timeline)->time_ms = MAX(duration_ms, earliest);
}

static bool read_any_format(struct profile *profile, const char *path, const struct mapped_file *file,
                            const struct load_request *request, struct xt_error *err)
{
	if (file->size == 0)
		return failure(err, "%s: the file is empty", path);
	if (trace_recognise(file->data, file->size))
		return trace_read(profile, path, file, request, err);
	if (heaptrack_recognise(file->data, file->size))
		return heaptrack_read(profile, path, file->data, file->size, request, err);
	return failure(err, "%s: not a trace of xtrack or heaptrack, or one whose first bytes are cut or damaged",
	               path);
}

/* One file, or else the files of a run. */
struct source {
	const char *path;
	const struct mapped_file *file;
	const word_list *run;
};

bool profile_complete(struct profile *profile, const char *path, const struct load_request *request,
                      struct xt_error *err)
{
	if (request->at.set && !profile_end_at(profile, &request->at, path, err))
		return false;
	vec_for(seen, &profile->catalog.observations)
		if (seen->kind == OBSERVED_PEAK_PSS && !request->filter.process)
			profile->peak_pss_bytes = MAX(profile->peak_pss_bytes, seen->bytes);
	for (struct ledger *ledger = profile->ledgers; ledger < profile->ledgers + LEDGER_COUNT; ledger++) {
		vec_extend(&ledger->processes, profile->catalog.processes.count);
		vec_extend(&ledger->threads, profile->catalog.threads.count);
		end_timeline_with_run(ledger, profile->duration_ms);
	}
	return true;
}

static bool read_run(struct profile *profile, const word_list *paths, const struct load_request *request,
                     struct xt_error *err)
{
	struct run_reader *reader = run_reader_create(request);
	bool is_read = true;

	vec_for(path, paths)
		is_read = is_read && run_reader_add_file(reader, *path, err);
	is_read = is_read && run_reader_result(reader, NULL, profile, err);
	run_reader_destroy(reader);
	return is_read;
}

static bool load_once(struct profile *profile, const struct source *source, const struct load_request *request,
                      struct xt_error *err)
{
	*profile = (struct profile){ 0 };
	if (source->run)
		return read_run(profile, source->run, request, err);
	catalog_init(&profile->catalog);
	return read_any_format(profile, source->path, source->file, request, err) &&
	       profile_complete(profile, source->path, request, err);
}

/* The peak is known only once the whole run has been read. */
static bool load(struct profile *profile, const struct source *source, const struct load_request *request,
                 struct xt_error *err)
{
	struct load_request to_peak = *request;

	if (!request->at.mark || strcasecmp(request->at.mark, AT_PEAK) != 0)
		return load_once(profile, source, request, err);
	if (!load_once(profile, source, &(struct load_request){ .filter = request->filter }, err))
		return false;
	to_peak.at = (struct time_bound){ true, .ms = profile->ledgers[request->ledger].peak_at_ms +
		                                      profile->catalog.tick_ms };
	to_peak.at_bytes = profile->ledgers[request->ledger].totals.peak_bytes;
	profile_destroy(profile);
	return load_once(profile, source, &to_peak, err);
}

bool profile_load_bytes(struct profile *profile, const char *path, const uint8_t *data, size_t size,
                        const struct load_request *request, struct xt_error *err)
{
	return load(profile, &(struct source){ path, &(struct mapped_file){ .data = data, .size = size }, NULL },
	            request, err);
}

bool profile_load_run(struct profile *profile, const word_list *paths, const struct load_request *request,
                      struct xt_error *err)
{
	if (paths->count == 1)
		return profile_load(profile, paths->items[0], request, err);
	return load(profile, &(struct source){ .run = paths }, request, err);
}

bool profile_load(struct profile *profile, const char *path, const struct load_request *request, struct xt_error *err)
{
	struct run_files set = run_files_of_set(path);
	struct mapped_file file = { 0 };

	*profile = (struct profile){ 0 };

	bool loaded = set.paths.count > 0 ? profile_load_run(profile, &set.paths, request, err)
	                                  : mapped_file_open(&file, path, err) &&
	                                            load(profile, &(struct source){ path, &file, NULL }, request, err);

	mapped_file_close(&file);
	run_files_destroy(&set);
	return loaded;
}

void profile_destroy(struct profile *profile)
{
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		ledger_destroy(&profile->ledgers[ledger]);
	vec_free(&profile->selected_processes);
	vec_free(&profile->kernel);
	vec_free(&profile->rss);
	vec_free(&profile->unfiltered_stacks);
	catalog_destroy(&profile->catalog);
}
