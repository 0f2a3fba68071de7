/* Finds the sites whose live bytes keep rising: leaks, as against tables and caches that fill and level off. */
#include <assert.h>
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

/*
 * The points that growth is judged by: those of the trace's summary. A detailed timeline, loaded for a chart, has 1, 2,
 * 4 or 8 points for each of them, and judging by those would let a chart change the verdict.
 */
struct grid {
	struct timeline_point points[TIMELINE_POINTS]; /* without their changes */
	size_t count;
	size_t stride; /* points of the loaded timeline for each of these */
};

static struct grid grid_of(const struct report *report)
{
	const struct timeline_point *loaded = report->ledger->timeline.items;
	size_t loaded_count = report->ledger->timeline.count;
	struct grid grid = { .stride = 1 };

	if (loaded_count == 0)
		return grid;
	while ((loaded_count - 1) / grid.stride >= TIMELINE_POINTS)
		grid.stride *= 2;
	grid.count = (loaded_count - 1) / grid.stride + 1;
	for (size_t point = 0; point < grid.count; point++) {
		const struct timeline_point *last = &loaded[MIN((point + 1) * grid.stride, loaded_count) - 1];

		grid.points[point] =
			(struct timeline_point){ .time_ms = last->time_ms, .allocations = last->allocations };
	}
	/* The reader puts the last point at the end of the run, unless that is where the point before it is. */
	if (grid.stride > 1) {
		struct timeline_point *last = &grid.points[grid.count - 1];

		last->time_ms = MIN(last->time_ms, MAX(report->profile.duration_ms, last[-1].time_ms + 1));
	}
	return grid;
}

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
static void find_stretch(const struct report *report, const struct grid *grid, size_t *first, size_t *end)
{
	const struct filter *filter = &report->options.request.filter;
	const struct timeline_point *points = grid->points;

	*first = 0;
	*end = grid->count;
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
static uint32_t *number_candidates(const struct report *report, const struct grid *grid, size_t *count)
{
	uint32_t *numbers = xcalloc(report->sites.count + 1, sizeof(*numbers));
	AUTO_FREE uint32_t *last_gain = xcalloc(report->sites.count + 1, sizeof(*last_gain));

	*count = 0;
	vec_for(point, &report->ledger->timeline) {
		uint32_t interval = (point - report->ledger->timeline.items) / grid->stride + 1;

		vec_for(change, &point->changes) {
			const struct site *site = change->live_bytes > 0 ? site_of_change(report, change) : NULL;

			if (!site)
				continue;
			if (last_gain[site->id] && last_gain[site->id] != interval && !numbers[site->id])
				numbers[site->id] = ++*count;
			last_gain[site->id] = interval;
		}
	}
	return numbers;
}

/*
 * A row of grid->count readings for each number from 1 to `count`, of the site that has that number. One pass serves
 * all sites, where a pass for each would be quadratic. The caller frees the rows.
 */
static int64_t *read_live_bytes(const struct report *report, const struct grid *grid, const uint32_t *numbers,
                                size_t count)
{
	int64_t *table = xcalloc(count * grid->count + 1, sizeof(*table));

	vec_for(point, &report->ledger->timeline) {
		size_t column = (point - report->ledger->timeline.items) / grid->stride;

		vec_for(change, &point->changes) {
			const struct site *site = site_of_change(report, change);

			if (site && numbers[site->id]) {
				int64_t *cell = &table[(numbers[site->id] - 1) * grid->count + column];

				*cell = wrapping_sum(*cell, change->live_bytes);
			}
		}
	}
	for (int64_t *row = table; row < table + count * grid->count; row += grid->count)
		for (size_t column = 1; column < grid->count; column++)
			row[column] = wrapping_sum(row[column], row[column - 1]);
	return table;
}

void growth_measure(struct report *report)
{
	struct grid grid = grid_of(report);
	size_t first, end, candidates;

	find_stretch(report, &grid, &first, &end);
	if (end - first < MIN_POINTS)
		return;

	AUTO_FREE uint32_t *numbers = number_candidates(report, &grid, &candidates);
	AUTO_FREE int64_t *table = read_live_bytes(report, &grid, numbers, candidates);
	double sample_bytes = report->sampled ? (double)report->profile.catalog.sample_bytes : 0;

	vec_for(site, &report->sites) {
		/* A site that holds no more than it did in the baseline is no difference, even if it grows in both. */
		if (numbers[(*site)->id] == 0 ||
		    (report->is_diff && (*site)->costs.leaked_bytes <= 0 && (*site)->costs.peak_bytes <= 0))
			continue;

		const int64_t *bytes = &table[(numbers[(*site)->id] - 1) * grid.count];

		(*site)->growth_bytes_per_s =
			growth_rate((struct series){ grid.points + first, bytes + first, end - first, sample_bytes,
		                                     (double)report->ledger->totals.peak_bytes });
	}
}

ranking report_growing_sites(const struct report *report, size_t limit)
{
	struct top top = { .limit = limit };

	vec_for(site, &report->sites)
		top_offer(&top, (*site)->id, (*site)->growth_bytes_per_s, (*site)->costs.leaked_bytes);
	return top_finish(&top);
}

int64_t *report_live_bytes(const struct report *report, const ranking *sites, size_t *length)
{
	struct grid grid = grid_of(report);
	AUTO_FREE uint32_t *numbers = xcalloc(report->sites.count + 1, sizeof(*numbers));

	for (size_t i = 0; i < sites->count; i++) {
		assert(sites->items[i] < report->sites.count);
		numbers[sites->items[i]] = i + 1;
	}

	int64_t *table = read_live_bytes(report, &grid, numbers, sites->count);

	*length = grid.count;
	return table;
}
