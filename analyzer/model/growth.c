/* Finds the sites whose live bytes keep rising: leaks, as against tables and caches that fill and level off. */
#include <math.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/top.h"

enum {
	MIN_POINTS = 8,
	SEGMENTS = 4,
	MIN_STEPS = 4,
	MIN_SAMPLED_STEPS = 2,
	NOISE_FACTOR = 3,      /* standard deviations that a rise must exceed */
	SLOWDOWN_FACTOR = 3,   /* a rate that has fallen to this fraction of the average is levelling off */
	FREED_MIN_PERCENT = 1, /* of the peak: smaller growth that is freed in the end is no news */
	TEARDOWN_DIVISOR = 6,  /* the last part of the run, in which a program may free everything */
};

/* Below this chance that steady growth would pause for so long, it has stopped. Samples get more benefit of doubt. */
static const double CHANCE = 0.2, SAMPLED_CHANCE = 0.005;
static const double LATE_RISE = 0.5, SAMPLED_LATE_RISE = 0.15;

/* The last step of an array that grows by a factor of 1.5 or 2, as a fraction of its size. */
static const double DOUBLING_MIN_STEP = 0.3, DOUBLING_MAX_STEP = 0.6;

struct series {
	const struct timeline_point *points;
	const int64_t *bytes;
	size_t count;
	double sample_bytes, peak_bytes; /* of the whole heap */
};

static double seconds_at(const struct series *series, size_t point)
{
	return (double)series->points[point].time_ms / 1000;
}

static double step_at(const struct series *series, size_t point)
{
	return (double)series->bytes[point] - (double)series->bytes[point - 1];
}

/* Memory that is freed only on the way out was still growing while the program ran. */
static bool drop_teardown(struct series *series)
{
	size_t last = series->count - 1, top = last;

	for (size_t point = last - series->count / TEARDOWN_DIVISOR; point < last; point++)
		if (series->bytes[point] >= series->bytes[top])
			top = point;
	if (series->bytes[last] < series->bytes[top] - series->bytes[top] / 4)
		series->count = top + 1;
	return series->count <= last;
}

static double slope_from(const struct series *series, size_t first)
{
	double mean_time = 0, covariance = 0, variance = 0;

	for (size_t point = first; point < series->count; point++)
		mean_time += seconds_at(series, point) / (double)(series->count - first);
	for (size_t point = first; point < series->count; point++) {
		double time = seconds_at(series, point) - mean_time;

		covariance += time * (double)series->bytes[point];
		variance += time * time;
	}
	return variance > 0 ? covariance / variance : 0;
}

/* What the site's own comings and goings, and sampling, add to a single reading. */
static double noise_from(const struct series *series, size_t first)
{
	double falls = 0;

	for (size_t point = first + 1; point < series->count; point++)
		falls += pow(fmin(step_at(series, point), 0), 2) / (double)(series->count - first - 1);
	return sqrt(fmax(falls, (double)series->bytes[first] * series->sample_bytes));
}

/* The rate if the lowest reading rises from each part of the later half to the next; otherwise 0. */
static double rising_floor_rate(const struct series *series)
{
	size_t first = series->count / 2, length = series->count - first;
	double floors[SEGMENTS];

	for (size_t segment = 0; segment < SEGMENTS; segment++) {
		floors[segment] = INFINITY;
		for (size_t i = segment * length / SEGMENTS; i < (segment + 1) * length / SEGMENTS; i++)
			floors[segment] = fmin(floors[segment], (double)series->bytes[first + i]);
		if (segment > 0 && floors[segment] <= floors[segment - 1])
			return 0;
	}

	double rise = floors[SEGMENTS - 1] - floors[0], last_rise = floors[SEGMENTS - 1] - floors[SEGMENTS - 2];
	bool levels_off = last_rise * SLOWDOWN_FACTOR < rise / (SEGMENTS - 1);
	double latest_rise = (double)series->bytes[series->count - 1] - floors[SEGMENTS - 1];

	if (levels_off || latest_rise < 0 || rise <= NOISE_FACTOR * noise_from(series, first))
		return 0;
	return slope_from(series, first);
}

/* Growth that comes in rare steps and never falls, as that of a doubling array or of a sampled leak does. */
struct staircase {
	double steps, rise;
	double last_step, last_step_at; /* as fractions of the rise and of the run */
	double late_rise;               /* the fraction that came after the first third */
};

static bool find_staircase(const struct series *series, struct staircase *stairs)
{
	size_t last = series->count - 1;

	*stairs = (struct staircase){ .rise = (double)series->bytes[last] - (double)series->bytes[0] };
	for (size_t point = 1; point <= last && stairs->rise > 0; point++) {
		if (step_at(series, point) < 0)
			return false;
		if (step_at(series, point) == 0)
			continue;
		stairs->steps++;
		stairs->last_step = step_at(series, point) / stairs->rise;
		stairs->last_step_at = (double)point / (double)last;
		stairs->late_rise += point > series->count / 3 ? stairs->last_step : 0;
	}
	return stairs->steps > 0;
}

/* If n steps fell at random times, all would be in the first fraction f of the run with chance f^n. */
static bool still_climbs(const struct staircase *stairs, bool sampled)
{
	double chance = pow(stairs->last_step_at, stairs->steps);
	bool doubles = stairs->last_step >= DOUBLING_MIN_STEP && stairs->last_step <= DOUBLING_MAX_STEP;

	if (sampled)
		return stairs->steps >= MIN_SAMPLED_STEPS && stairs->late_rise >= SAMPLED_LATE_RISE &&
		       chance >= SAMPLED_CHANCE;
	return stairs->steps >= MIN_STEPS && stairs->late_rise >= LATE_RISE &&
	       (doubles ? 2 * stairs->last_step_at >= 1 : chance >= CHANCE);
}

static double staircase_rate(const struct series *series)
{
	double seconds = seconds_at(series, series->count - 1) - seconds_at(series, 0);
	struct staircase stairs;

	if (seconds <= 0 || !find_staircase(series, &stairs) || !still_climbs(&stairs, series->sample_bytes > 0))
		return 0;
	return stairs.rise / seconds;
}

static int64_t growth_rate(struct series series)
{
	bool torn_down = drop_teardown(&series);

	if (series.count < MIN_POINTS ||
	    (torn_down && (double)series.bytes[series.count - 1] * 100 < series.peak_bytes * FREED_MIN_PERCENT))
		return 0;

	/* Few samples give a better rate over the whole run than over half of it. */
	double floor_rate = rising_floor_rate(&series), step_rate = torn_down ? 0 : staircase_rate(&series);
	double rate = floor_rate > 0 && (series.sample_bytes == 0 || step_rate == 0) ? floor_rate : step_rate;

	return rate > 0 ? (int64_t)fmin(fmax(round(rate), 1), (double)(INT64_MAX / 2)) : 0;
}

/* In a window, or under a filter on time or process, the run is the stretch in which the chosen blocks were allocated.
 */
static void find_stretch(const struct report *report, size_t *first, size_t *end)
{
	const struct filter *filter = &report->options.request.filter;
	const struct timeline_point *points = report->ledger->timeline.items;

	*first = 0;
	*end = report->ledger->timeline.count;
	while (*first < *end && points[*first].allocations == 0 &&
	       (filter->from.set || filter->process || report->profile.catalog.windowed))
		++*first;
	while (*end > *first + 1 && points[*end - 1].allocations == points[*end - 2].allocations &&
	       (filter->to.set || filter->process))
		--*end;
}

/* The site that a change counts for; NULL if it changes nothing, or if the user has suppressed the stack. */
static const struct site *site_of_change(const struct report *report, const struct stack_change *change)
{
	const uint32_t *rules = report->internals->rule_of_stack;

	if (change->live_bytes == 0 || (rules && rules[change->stack]))
		return NULL;

	const struct site *site = report_site_of(report, change->stack);

	return site->id < report->sites.count ? site : NULL;
}

/* Numbers, from 1, the sites that gained in several intervals. Most have not, and need no series. */
static uint32_t *number_candidates(const struct report *report, size_t *count)
{
	uint32_t *numbers = xcalloc(report->sites.count + 1, sizeof(*numbers));
	uint32_t *last_gain = xcalloc(report->sites.count + 1, sizeof(*last_gain));
	uint32_t interval = 0;

	*count = 0;
	vec_for(point, &report->ledger->timeline) {
		interval++;
		vec_for(change, &point->changes) {
			const struct site *site = change->live_bytes > 0 ? site_of_change(report, change) : NULL;

			if (!site)
				continue;
			if (last_gain[site->id] && last_gain[site->id] != interval && !numbers[site->id])
				numbers[site->id] = ++*count;
			last_gain[site->id] = interval;
		}
	}
	free(last_gain);
	return numbers;
}

static void accumulate(int64_t *bytes, size_t count)
{
	for (size_t point = 1; point < count; point++)
		bytes[point] = wrapping_sum(bytes[point], bytes[point - 1]);
}

void growth_measure(struct report *report)
{
	const struct timeline_point *points = report->ledger->timeline.items;
	size_t point_count = report->ledger->timeline.count, first, end, candidates;

	find_stretch(report, &first, &end);
	if (!points || end - first < MIN_POINTS)
		return;

	uint32_t *numbers = number_candidates(report, &candidates);
	int64_t *table = xcalloc(candidates + 1, point_count * sizeof(*table));
	double sample_bytes = report->sampled ? (double)report->profile.catalog.sample_bytes : 0;

	for (size_t point = 0; point < point_count; point++) {
		vec_for(change, &points[point].changes) {
			const struct site *site = site_of_change(report, change);
			int64_t *cell = &table[(site ? numbers[site->id] : 0) * point_count + point];

			*cell = wrapping_sum(*cell, change->live_bytes);
		}
	}
	vec_for(site, &report->sites) {
		int64_t *bytes = &table[numbers[(*site)->id] * point_count];

		/* A site that holds no more than it did in the baseline is no difference, even if it grows in both. */
		if (numbers[(*site)->id] == 0 ||
		    (report->is_diff && (*site)->costs.leaked_bytes <= 0 && (*site)->costs.peak_bytes <= 0))
			continue;
		accumulate(bytes, point_count);
		(*site)->growth_bytes_per_s =
			growth_rate((struct series){ points + first, bytes + first, end - first, sample_bytes,
		                                     (double)report->ledger->totals.peak_bytes });
	}
	free(table);
	free(numbers);
}

ranking report_growing_sites(const struct report *report, size_t limit)
{
	struct top top = { .limit = limit };

	vec_for(site, &report->sites)
		top_offer(&top, (*site)->id, (*site)->growth_bytes_per_s, (*site)->costs.leaked_bytes);
	return top_finish(&top);
}

void report_live_bytes(const struct report *report, const struct site *site, int64_t *live_bytes)
{
	for (size_t point = 0; point < report->ledger->timeline.count; point++) {
		live_bytes[point] = 0;
		vec_for(change, &report->ledger->timeline.items[point].changes)
			if (change->live_bytes != 0 && report_site_of(report, change->stack) == site)
				live_bytes[point] = wrapping_sum(live_bytes[point], change->live_bytes);
	}
	accumulate(live_bytes, report->ledger->timeline.count);
}
