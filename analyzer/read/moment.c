#include "analyzer/read/moment.h"

#include <string.h>

struct moment moment_find(const struct catalog *catalog, const struct time_bound *at)
{
	struct moment moment = { UINT64_MAX, UINT32_MAX };

	if (at->set && !at->mark)
		moment.end_tick = (at->ms + catalog->tick_ms / 2) / catalog->tick_ms;
	for (size_t i = catalog->marks.count; at->mark && i-- > 0;)
		if (strcmp(catalog_text(catalog, catalog->marks.items[i].name), at->mark) == 0)
			moment = (struct moment){ catalog->marks.items[i].time_ms / catalog->tick_ms + 1, i + 1 };
	return moment;
}

static void end_processes(struct profile *profile, uint64_t end_ms)
{
	vec_for(process, &profile->catalog.processes) {
		if (process->started_ms > end_ms)
			profile->selected_processes.items[process - profile->catalog.processes.items] = false;
		if (process->ending != ENDED_UNKNOWN && process->ended_ms < end_ms)
			continue;
		process->ending = ENDED_DETACHED;
		process->ended_ms = end_ms;
		process->ending_code = process->peak_rss_bytes = 0;
	}
}

static void end_rss(struct profile *profile, uint64_t end_ms)
{
	while (profile->rss.count > 0 && vec_last(&profile->rss)->time_ms > end_ms)
		profile->rss.count--;
	profile->peak_rss_bytes = 0;
	vec_for(point, &profile->rss)
		profile->peak_rss_bytes = MAX(profile->peak_rss_bytes, point->bytes);
}

static void drop_later_entries(struct catalog *catalog, uint64_t end_ms)
{
	size_t kept = 0;

	vec_for(snapshot, &catalog->snapshots) {
		if (snapshot->time_ms < end_ms)
			catalog->snapshots.items[kept++] = *snapshot;
		else
			resident_snapshot_destroy(snapshot);
	}
	catalog->snapshots.count = kept;
	kept = 0;
	/* The others sum up a process's whole life. */
	vec_for(seen, &catalog->observations)
		if (seen->kind == OBSERVED_TITLE || seen->kind == OBSERVED_TWIN || seen->kind == OBSERVED_CPU_TIME)
			catalog->observations.items[kept++] = *seen;
	catalog->observations.count = kept;
	while (catalog->marks.count > 0 && vec_last(&catalog->marks)->time_ms >= end_ms)
		catalog->marks.count--;
	while (catalog->leaks.checks.count > 0 && vec_last(&catalog->leaks.checks)->time_ms >= end_ms)
		catalog->leaks.checks.count--;
}

bool profile_end_at(struct profile *profile, const struct time_bound *at, const char *path, struct xt_error *err)
{
	struct moment moment = moment_find(&profile->catalog, at);

	if (moment.end_tick == UINT64_MAX)
		return failure(err,
		               "%s: '%s' is neither a time, such as 30s, nor " AT_PEAK ", nor a mark in this trace",
		               path, at->mark);

	uint64_t end_ms = moment.end_tick * profile->catalog.tick_ms;

	profile->ends_early |= end_ms <= profile->duration_ms;
	if (!profile->ends_early)
		return true;
	end_ms = MIN(end_ms, profile->duration_ms);
	profile->duration_ms = end_ms;
	end_processes(profile, end_ms);
	end_rss(profile, end_ms);
	drop_later_entries(&profile->catalog, end_ms);
	return true;
}
