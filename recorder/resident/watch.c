/*
 * When to take snapshots. One costs time in proportion to the resident pages and live blocks, on the thread that
 * drains the rings, so each must be followed by a multiple of that time without one. A new peak may overrun this
 * budget further than anything else, and a process in which nothing happens costs nothing.
 */
#include "recorder/resident/watch.h"

#include "common/base/units.h"
#include "recorder/resident/split.h"

enum {
	COST_RATIO = 64,          /* snapshots of running processes take 1.6% of the time, as do those of ending ones */
	REFRESH_COST_RATIO = 300, /* those that only keep the latest recent take 0.3% */
	REFRESH_INTERVAL_MS = 250,
	MAX_SAVED_UP_MS = 30000,
	MAX_COST_GROWTH = 100,
	PEAK_OVERRUN_MS = 1500,
	CHANGE_OVERRUN_MS = 500,
	ENDING_OVERRUN_MS = 1000,
	LONG_LIVED_MS = 1000,
	STEADY_MS = 20,
	FALL_PAUSE_MS = 100,
	STEADY_SHARE = 256, /* a change by one part in so many is none, */
	PEAK_SHARE = 64,    /* makes a new peak, */
	CHANGE_SHARE = 8,   /* or makes the latest snapshot misleading */
	NOISE_BYTES = 65536,
};

static bool exceeds(uint64_t bytes, uint64_t base, unsigned share)
{
	return bytes > base + MAX(base / share, NOISE_BYTES);
}

/* The heap is measured against the RSS, since that is what gets split. */
static bool differs(const struct resident_sample *a, const struct resident_sample *b, unsigned share)
{
	uint64_t rss = MIN(a->rss_bytes, b->rss_bytes);
	uint64_t heap_change = MAX(a->heap_bytes, b->heap_bytes) - MIN(a->heap_bytes, b->heap_bytes);

	return exceeds(MAX(a->rss_bytes, b->rss_bytes), rss, share) || exceeds(rss + heap_change, rss, share);
}

static bool is_within_budget(uint64_t paid_us, uint64_t now_ms, uint64_t overrun_ms)
{
	return paid_us <= (now_ms + overrun_ms) * 1000;
}

/* A program that cleans up before it exits leaves free heap that does no harm, so the report needs to know. */
static void follow_fall(struct resident_watch *watch, const struct resident_sample *sample)
{
	if (exceeds(watch->sample.heap_bytes, sample->heap_bytes, STEADY_SHARE))
		watch->fell_ms = sample->now_ms;
	else if (exceeds(sample->heap_bytes, watch->sample.heap_bytes, STEADY_SHARE) ||
	         sample->heap_bytes > watch->fell_from_bytes || sample->now_ms >= watch->fell_ms + FALL_PAUSE_MS)
		watch->fell_from_bytes = sample->heap_bytes;
}

static void note_sample(struct resident_watch *watch, struct resident_sample sample)
{
	if (!watch->sampled) {
		watch->sampled = true;
		watch->first_sample_ms = watch->tried_ms = sample.now_ms;
		watch->budget->watched_count++;
	}
	/* Only the RSS must be steady: a busy heap never is. */
	if (exceeds(MAX(sample.rss_bytes, watch->steady.rss_bytes), MIN(sample.rss_bytes, watch->steady.rss_bytes),
	            STEADY_SHARE))
		watch->steady = sample;
	follow_fall(watch, &sample);
	watch->sample = sample;
}

/* Whether a snapshot now would leave budget for the next peak. */
static bool is_affordable(const struct resident_watch *watch)
{
	double growth = (double)watch->sample.rss_bytes / (double)MAX(watch->at_latest.rss_bytes, 1);
	uint64_t cost_us = (uint64_t)((double)watch->cost_us * MIN(growth, MAX_COST_GROWTH));

	return is_within_budget(watch->budget->running_paid_us + cost_us * COST_RATIO, watch->sample.now_ms,
	                        CHANGE_OVERRUN_MS);
}

/* While the RSS climbs, snapshots matter only if it falls suddenly. The best one is taken once it is steady. */
static bool peak_is_due(const struct resident_watch *watch)
{
	const struct resident_sample *now = &watch->sample;
	bool is_steady = now->now_ms >= watch->steady.now_ms + STEADY_MS;

	if (!exceeds(now->rss_bytes, watch->at_peak.rss_bytes, is_steady ? PEAK_SHARE : CHANGE_SHARE))
		return false;
	if (is_steady && now->rss_bytes >= watch->budget->largest_rss_bytes / 2)
		return is_within_budget(watch->budget->running_paid_us, now->now_ms, PEAK_OVERRUN_MS);
	return is_affordable(watch);
}

/* A process may be killed at any time, and then its latest snapshot is its end. */
static bool latest_is_due(const struct resident_watch *watch)
{
	const struct resident_sample *now = &watch->sample;
	uint64_t age_ms = now->now_ms - watch->tried_ms;

	if (age_ms < REFRESH_INTERVAL_MS)
		return false;
	if ((differs(now, &watch->at_latest, CHANGE_SHARE) ||
	     exceeds(now->rss_bytes + watch->untouched.too_young_bytes, now->rss_bytes, 1)) &&
	    is_affordable(watch))
		return true;
	return (now->active || differs(now, &watch->at_latest, STEADY_SHARE)) &&
	       age_ms * 1000 >= watch->cost_us * REFRESH_COST_RATIO * watch->budget->watched_count &&
	       is_within_budget(watch->budget->running_paid_us, now->now_ms, 0);
}

bool resident_watch_due(struct resident_watch *watch, struct resident_sample sample)
{
	note_sample(watch, sample);
	watch->ending = false;
	return sample.now_ms >= watch->first_sample_ms + STEADY_MS && (peak_is_due(watch) || latest_is_due(watch));
}

bool resident_watch_due_at_end(struct resident_watch *watch, struct resident_sample sample)
{
	const struct resident_budget *budget = watch->budget;

	note_sample(watch, sample);
	watch->ending =
		sample.now_ms >= watch->first_sample_ms + LONG_LIVED_MS ||
		exceeds(MAX(sample.rss_bytes, watch->at_peak.rss_bytes), budget->largest_rss_bytes, CHANGE_SHARE) ||
		(watch->has_snapshots && watch->at_peak.rss_bytes >= budget->largest_rss_bytes) ||
		is_within_budget(budget->ending_paid_us, sample.now_ms, ENDING_OVERRUN_MS);
	return watch->ending;
}

static struct resident_snapshot copy_of(const struct resident_snapshot *snapshot)
{
	struct resident_snapshot copy = { .process = snapshot->process, .time_ms = snapshot->time_ms };

	for (int part = 0; part < PART_COUNT; part++)
		copy.part_bytes[part] = snapshot->part_bytes[part];
	vec_for(fact, &snapshot->facts)
		vec_push(&copy.facts, *fact);
	vec_for(pin, &snapshot->pinning)
		vec_push(&copy.pinning, *pin);
	vec_for(library, &snapshot->libraries)
		vec_push(&copy.libraries, *library);
	return copy;
}

/*
 * The RSS often stays at its peak while the heap is freed, and then rises by a page or two. Of two snapshots that
 * close, the peak is the one that shows what made the memory resident.
 */
static bool is_better_peak(const struct resident_snapshot *candidate, const struct resident_snapshot *peak)
{
	uint64_t rss = resident_snapshot_rss(candidate), peak_rss = resident_snapshot_rss(peak);

	return exceeds(rss, peak_rss, PEAK_SHARE) ||
	       (rss >= peak_rss &&
	        !exceeds(peak->part_bytes[PART_HEAP_LIVE], candidate->part_bytes[PART_HEAP_LIVE], CHANGE_SHARE));
}

static void keep(struct resident_watch *watch, const struct resident_snapshot *snapshot)
{
	if (!watch->has_snapshots || is_better_peak(snapshot, &watch->peak)) {
		resident_snapshot_destroy(&watch->peak);
		watch->peak = copy_of(snapshot);
	}
	resident_snapshot_destroy(&watch->latest);
	watch->latest = *snapshot;
	watch->has_snapshots = true;
}

void resident_watch_take(struct resident_watch *watch, const struct resident_subject *subject, uint64_t now_ms,
                         struct names *names)
{
	struct resident_budget *budget = watch->budget;
	uint64_t *paid_us = watch->ending ? &budget->ending_paid_us : &budget->running_paid_us;
	uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct resident_snapshot snapshot;

	if (split_resident_memory(&snapshot, subject, PAGES_BY_SCAN, names, &watch->untouched)) {
		snapshot.time_ms = now_ms;
		snapshot.facts.items[FACT_AT_END] = watch->ending;
		if (watch->ending)
			snapshot.facts.items[FACT_JUST_FREED_BYTES] = watch->fell_from_bytes - watch->sample.heap_bytes;
		keep(watch, &snapshot);
	}

	/* A failure counts as an attempt too, or an unreadable process would be tried with every sample. */
	watch->tried_ms = now_ms;
	watch->at_latest = watch->sample;
	if (watch->sample.rss_bytes > watch->at_peak.rss_bytes)
		watch->at_peak = watch->sample;
	budget->largest_rss_bytes = MAX(budget->largest_rss_bytes, watch->sample.rss_bytes);
	watch->cost_us = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) / 1000;
	*paid_us = MAX(*paid_us, (now_ms - MIN(now_ms, MAX_SAVED_UP_MS)) * 1000) + watch->cost_us * COST_RATIO;
}

void resident_watch_finish(struct resident_watch *watch, struct catalog *catalog)
{
	if (watch->has_snapshots) {
		watch->peak.moment = MOMENT_PEAK;
		watch->latest.moment = MOMENT_END;
		vec_push(&catalog->snapshots, watch->peak);
		vec_push(&catalog->snapshots, watch->latest);
		untouched_finish(&watch->untouched, watch->latest.process, &catalog->observations);
	}
	if (watch->sampled)
		watch->budget->watched_count--;
	*watch = (struct resident_watch){ .budget = watch->budget };
}
