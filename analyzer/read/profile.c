#include "analyzer/read/profile.h"

#include <strings.h>

#include "analyzer/read/heaptrack_reader.h"
#include "analyzer/read/moment.h"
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

static bool load_once(struct profile *profile, const char *path, const struct mapped_file *file,
                      const struct load_request *request, struct xt_error *err)
{
	*profile = (struct profile){ 0 };
	catalog_init(&profile->catalog);
	if (!read_any_format(profile, path, file, request, err))
		return false;
	if (request->at.set && !profile_end_at(profile, &request->at, path, err))
		return false;
	vec_for(seen, &profile->catalog.observations)
		if (seen->kind == OBSERVED_PEAK_PSS && !request->filter.process)
			profile->peak_pss_bytes = seen->bytes;
	for (struct ledger *ledger = profile->ledgers; ledger < profile->ledgers + LEDGER_COUNT; ledger++) {
		vec_extend(&ledger->processes, profile->catalog.processes.count);
		vec_extend(&ledger->threads, profile->catalog.threads.count);
		end_timeline_with_run(ledger, profile->duration_ms);
	}
	return true;
}

/* The peak is known only once the whole run has been read. */
static bool load(struct profile *profile, const char *path, const struct mapped_file *file,
                 const struct load_request *request, struct xt_error *err)
{
	struct load_request to_peak = *request;

	if (!request->at.mark || strcasecmp(request->at.mark, AT_PEAK) != 0)
		return load_once(profile, path, file, request, err);
	if (!load_once(profile, path, file, &(struct load_request){ .filter = request->filter }, err))
		return false;
	to_peak.at = (struct time_bound){ true, .ms = profile->ledgers[request->ledger].peak_at_ms +
		                                      profile->catalog.tick_ms };
	to_peak.at_bytes = profile->ledgers[request->ledger].totals.peak_bytes;
	profile_destroy(profile);
	return load_once(profile, path, file, &to_peak, err);
}

bool profile_load_bytes(struct profile *profile, const char *path, const uint8_t *data, size_t size,
                        const struct load_request *request, struct xt_error *err)
{
	return load(profile, path, &(struct mapped_file){ .data = data, .size = size }, request, err);
}

bool profile_load(struct profile *profile, const char *path, const struct load_request *request, struct xt_error *err)
{
	struct mapped_file file;

	*profile = (struct profile){ 0 };

	bool loaded = mapped_file_open(&file, path, err) && load(profile, path, &file, request, err);

	mapped_file_close(&file);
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
