#include "analyzer/views/chart.h"

/* A band thinner than this part of the peak cannot be seen, however steadily it grows. */
enum { VISIBLE_SHARE_DIVISOR = 100 };

struct site_track {
	const struct site *site;
	int64_t value, highest;
	bool chosen;
};

struct tracker {
	const struct report *report;
	enum chart_kind kind;
	VEC(struct site_track) tracks; /* by site id */
	uint32_t *track_of_stack;      /* 1 + a site id; 0 until it is needed */
};

static int64_t of_kind(enum chart_kind kind, int64_t live_bytes, int64_t allocations, int64_t temporary)
{
	return kind == CHART_CONSUMED ? live_bytes : kind == CHART_ALLOCATIONS ? allocations : temporary;
}

static int64_t total_at(enum chart_kind kind, const struct timeline_point *point)
{
	return of_kind(kind, point->live_bytes, point->allocations, point->temporary);
}

static struct site_track *track_of(struct tracker *tracker, uint32_t stack)
{
	if (tracker->track_of_stack[stack] == 0) {
		const struct site *site = report_site_of(tracker->report, stack);

		vec_extend(&tracker->tracks, (size_t)site->id + 1);
		tracker->tracks.items[site->id].site = site;
		tracker->track_of_stack[stack] = site->id + 1;
	}
	return &tracker->tracks.items[tracker->track_of_stack[stack] - 1];
}

static void apply_changes(struct tracker *tracker, const struct timeline_point *point)
{
	vec_for(change, &point->changes) {
		struct site_track *track = track_of(tracker, change->stack);
		int64_t step = of_kind(tracker->kind, change->live_bytes, change->allocations, change->temporary);

		__builtin_add_overflow(track->value, step, &track->value);
	}
}

static void find_highest_values(struct tracker *tracker)
{
	vec_for(point, &tracker->report->ledger->timeline) {
		apply_changes(tracker, point);
		vec_for(change, &point->changes) {
			struct site_track *track = track_of(tracker, change->stack);

			track->highest = MAX(track->highest, track->value);
		}
	}
	vec_for(track, &tracker->tracks)
		track->value = 0;
}

static void add_band(struct chart *chart, const struct site *site, int64_t highest)
{
	vec_push(&chart->bands, (struct chart_band){ site, xcalloc(chart->points.count, sizeof(int64_t)), highest });
}

static void choose(struct chart *chart, struct site_track *track)
{
	track->chosen = true;
	add_band(chart, track->site, track->highest);
}

static int compare_bands(const void *a, const void *b)
{
	const struct chart_band *left = a, *right = b;

	return left->highest != right->highest ? COMPARE(right->highest, left->highest)
	                                       : COMPARE(left->site->id, right->site->id);
}

static void choose_bands(struct chart *chart, struct tracker *tracker, size_t max_sites)
{
	if (tracker->kind == CHART_CONSUMED) {
		AUTO_FREE ranking growing = report_growing_sites(tracker->report, max_sites / 2);
		int64_t visible = MAX(tracker->report->ledger->totals.peak_bytes / VISIBLE_SHARE_DIVISOR, 0);

		vec_for(id, &growing)
			if (*id < tracker->tracks.count && tracker->tracks.items[*id].highest > visible)
				choose(chart, &tracker->tracks.items[*id]);
	}
	while (chart->bands.count < max_sites) {
		struct site_track *best = NULL;

		vec_for(track, &tracker->tracks)
			if (!track->chosen && track->highest > (best ? best->highest : 0))
				best = track;
		if (!best)
			break;
		choose(chart, best);
	}
	vec_sort(&chart->bands, compare_bands);
}

static void fill_bands(struct chart *chart, struct tracker *tracker)
{
	add_band(chart, NULL, 0);

	struct chart_band *others = vec_last(&chart->bands);

	vec_for(point, &tracker->report->ledger->timeline) {
		size_t i = point - tracker->report->ledger->timeline.items;
		int64_t rest = chart->points.items[i].total;

		apply_changes(tracker, point);
		for (struct chart_band *band = chart->bands.items; band < others; band++) {
			int64_t value = tracker->tracks.items[band->site->id].value;

			band->values[i] = MIN(MAX(value, 0), rest);
			rest -= band->values[i];
		}
		others->values[i] = rest;
		others->highest = MAX(others->highest, rest);
	}
	if (others->highest == 0) {
		free(others->values);
		chart->bands.count--;
	}
}

/* A sample stands for the time since the one before, so it belongs to every interval that this overlaps. */
static void add_rss(struct chart *chart, const struct profile *profile)
{
	size_t first = 0;

	vec_for(sample, &profile->rss) {
		size_t last = chart_point_at(chart, sample->time_ms);

		for (size_t i = first; i <= last; i++)
			chart->points.items[i].rss = MAX(chart->points.items[i].rss, (int64_t)sample->bytes);
		first = last + (chart->points.items[last].time_ms == sample->time_ms && last + 1 < chart->points.count);
	}
	/* The run goes on for a moment after the last sample. */
	for (size_t i = first; profile->rss.count > 0 && i < chart->points.count; i++)
		chart->points.items[i].rss = MAX(chart->points.items[i].rss, (int64_t)vec_last(&profile->rss)->bytes);
}

static void add_baseline(struct chart *chart, const struct ledger *baseline, enum chart_kind kind)
{
	size_t next = 0;

	vec_for(point, &chart->points) {
		while (next < baseline->timeline.count && baseline->timeline.items[next].time_ms < point->time_ms)
			next++;
		if (next < baseline->timeline.count)
			point->baseline = MAX(total_at(kind, &baseline->timeline.items[next]), 0);
	}
}

void chart_build(struct chart *chart, const struct report *report, enum chart_kind kind, size_t max_sites)
{
	*chart = (struct chart){ 0 };
	vec_for(point, &report->ledger->timeline) {
		int64_t total = MAX(total_at(kind, point), 0);
		int64_t highest = kind == CHART_CONSUMED ? MAX(point->highest_bytes, total) : total;

		vec_push(&chart->points,
		         (struct chart_point){ .time_ms = point->time_ms, .total = total, .highest = highest });
	}
	if (chart->points.count == 0)
		return;

	struct tracker tracker = {
		.report = report,
		.kind = kind,
		.track_of_stack = xcalloc(report->profile.catalog.stacks.count, sizeof(uint32_t)),
	};

	find_highest_values(&tracker);
	choose_bands(chart, &tracker, max_sites);
	fill_bands(chart, &tracker);
	if (kind == CHART_CONSUMED)
		add_rss(chart, &report->profile);
	if (report->is_diff)
		add_baseline(chart, &report->baseline.ledgers[report->options.ledger], kind);
	vec_free(&tracker.tracks);
	free(tracker.track_of_stack);
}

void chart_destroy(struct chart *chart)
{
	vec_for(band, &chart->bands)
		free(band->values);
	vec_free(&chart->bands);
	vec_free(&chart->points);
}

size_t chart_point_at(const struct chart *chart, uint64_t time_ms)
{
	size_t low = 0, high = chart->points.count - 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (chart->points.items[middle].time_ms < time_ms)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

enum metric chart_metric(enum chart_kind kind)
{
	return (enum metric)of_kind(kind, METRIC_PEAK, METRIC_ALLOCATIONS, METRIC_TEMPORARY);
}
