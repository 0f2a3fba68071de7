#include "analyzer/model/trend.h"

#include <math.h>

enum {
	SEGMENTS = 4,
	MIN_STEPS = 4,
	MIN_SAMPLED_STEPS = 2,
	NOISE_FACTOR = 3,     /* standard deviations that a rise must exceed */
	SLOWDOWN_FACTOR = 3,  /* a rate that has fallen to this fraction of the average is levelling off */
	TEARDOWN_DIVISOR = 6, /* the last part of the run, in which a program may free everything */
};

/* The share of the variance that a line explains, if the rise is steady. */
static const double STEADY_FIT = 0.96;

/* Below this chance that steady growth would pause for so long, it has stopped. Samples get more benefit of doubt. */
static const double CHANCE = 0.2, SAMPLED_CHANCE = 0.005;
static const double LATE_RISE = 0.5, SAMPLED_LATE_RISE = 0.15;

/* The last step of an array that grows by a factor of 1.5 or 2, as a fraction of its size. */
static const double DOUBLING_MIN_STEP = 0.3, DOUBLING_MAX_STEP = 0.6;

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
		mean_time += series->seconds[point] / (double)(series->count - first);
	for (size_t point = first; point < series->count; point++) {
		double time = series->seconds[point] - mean_time;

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
	double seconds = series->seconds[series->count - 1] - series->seconds[0];
	struct staircase stairs;

	if (seconds <= 0 || !find_staircase(series, &stairs) || !still_climbs(&stairs, series->sample_bytes > 0))
		return 0;
	return stairs.rise / seconds;
}

/* Leaves out the first quarter, where a program starts up. */
static bool follows_a_line(const struct series *series)
{
	size_t first = series->count / 4;
	double slope = slope_from(series, first), count = (double)(series->count - first);
	double mean_time = 0, mean_bytes = 0, explained = 0, total = 0;

	for (size_t point = first; point < series->count; point++) {
		mean_time += series->seconds[point] / count;
		mean_bytes += (double)series->bytes[point] / count;
	}
	for (size_t point = first; point < series->count; point++) {
		explained += pow(slope * (series->seconds[point] - mean_time), 2);
		total += pow((double)series->bytes[point] - mean_bytes, 2);
	}
	return explained >= total * STEADY_FIT;
}

static bool keeps_doubling(const struct series *series)
{
	struct staircase stairs;

	return find_staircase(series, &stairs) && stairs.steps >= MIN_STEPS && stairs.last_step >= DOUBLING_MIN_STEP &&
	       stairs.last_step <= DOUBLING_MAX_STEP;
}

struct trend trend_of(struct series series)
{
	struct trend trend = { .is_freed_at_end = series.count >= TREND_MIN_POINTS && drop_teardown(&series) };

	if (series.count < TREND_MIN_POINTS)
		return trend;

	/* Few samples give a better rate over the whole run than over half of it. */
	double floor_rate = rising_floor_rate(&series), step_rate = trend.is_freed_at_end ? 0 : staircase_rate(&series);

	trend.bytes_per_s = floor_rate > 0 && (series.sample_bytes == 0 || step_rate == 0) ? floor_rate : step_rate;
	trend.seconds = series.seconds[series.count - 1] - series.seconds[0];
	trend.gained_bytes = (int64_t)fmin((double)(series.bytes[series.count - 1] - series.bytes[0]),
	                                   trend.bytes_per_s * trend.seconds);
	trend.is_steady = series.sample_bytes > 0 || follows_a_line(&series) || keeps_doubling(&series);
	return trend;
}
