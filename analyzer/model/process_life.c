#include "analyzer/model/process_life.h"

#include <math.h>

/* Beside the time in which a site gained, an idle process has less than this share of the allocations and the CPU. */
static const double IDLE_ALLOCATIONS = 0.05, IDLE_CPU = 0.25;

/* And it is idle with less than this share of one CPU, whatever it used before. */
static const double NEGLIGIBLE_CPU = 0.05;

/* Work that allocates nothing ends the growth, if it goes on for this share of the time before. */
static const double TELLING_WORK = 0.2;

struct series whole_life(const struct process_life *life, const int64_t *live)
{
	enum { STEPS_FOR_RARE_EVENTS = 20 };
	const struct history_point *points = life->history->points.items;
	size_t count = life->history->points.count, next = 1;
	struct series series = { .sample_bytes = life->sample_bytes };

	/* Fewer steps than points leave no step empty by chance. */
	series.count =
		life->sample_bytes > 0 || count * 3 / 4 < TREND_MIN_POINTS ? STEPS_FOR_RARE_EVENTS : count * 3 / 4;
	for (size_t step = 0; step < series.count; step++) {
		uint64_t end_ms = points[0].time_ms + (life->end_ms - points[0].time_ms) * step / (series.count - 1);
		size_t first = next;

		while (next < count && points[next].time_ms <= end_ms)
			next++;
		series.bytes[step] = live[next - 1];
		series.seconds[step] = (double)(next > first ? points[next - 1].time_ms : end_ms) / 1000;
	}
	return series;
}

static double cpu_ms_at(const struct process_life *life, uint64_t time_ms)
{
	const struct observation *after = life->cpu + 1;

	while (after < life->cpu + life->cpu_count - 1 && after->cpu.time_ms < time_ms)
		after++;

	double gap_ms = fmax((double)after->cpu.time_ms - (double)after[-1].cpu.time_ms, 1);
	double share = fmax(fmin(((double)time_ms - (double)after[-1].cpu.time_ms) / gap_ms, 1), 0);

	return (double)after[-1].cpu.used_ms * (1 - share) + (double)after->cpu.used_ms * share;
}

static double cpu_share(const struct process_life *life, uint64_t from_ms, uint64_t to_ms)
{
	return (cpu_ms_at(life, to_ms) - cpu_ms_at(life, from_ms)) / fmax((double)(to_ms - from_ms), 1);
}

bool life_is_mostly_waiting(const struct process_life *life)
{
	return life->cpu_count > 1 && cpu_share(life, life->history->points.items[0].time_ms, life->end_ms) < IDLE_CPU;
}

static bool works_on_after(const struct process_life *life, uint64_t from_ms, uint64_t to_ms)
{
	return life->cpu_count > 1 && (double)(life->end_ms - to_ms) > (double)(to_ms - from_ms) * TELLING_WORK &&
	       cpu_share(life, to_ms, life->end_ms) > fmax(NEGLIGIBLE_CPU, cpu_share(life, from_ms, to_ms) * IDLE_CPU);
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), by_value);
	return values[count / 2];
}

struct series working_life(const struct process_life *life, const int64_t *live)
{
	enum { LONGEST_GAP = 2 }; /* times the usual one; the rest of a longer gap was idle */
	const struct history_point *points = life->history->points.items;
	double rates[HISTORY_POINTS], gaps[HISTORY_POINTS], gaining_rates[HISTORY_POINTS], gaining_gaps[HISTORY_POINTS];
	size_t count = life->history->points.count, gains = 0, last_gain = 0;
	struct series series = { .bytes[0] = live[0], .count = 1 };

	for (size_t i = 1; i < count; i++) {
		gaps[i] = (double)(points[i].time_ms - points[i - 1].time_ms) / 1000;
		rates[i] = (double)(points[i].allocations - points[i - 1].allocations) / gaps[i];
		if (live[i] <= live[i - 1])
			continue;
		gaining_gaps[gains] = gaps[i];
		gaining_rates[gains++] = rates[i];
		last_gain = i;
	}
	if (gains == 0 || works_on_after(life, points[0].time_ms, points[last_gain].time_ms))
		return (struct series){ 0 };

	double idle_rate = median(gaining_rates, gains) * IDLE_ALLOCATIONS;
	double longest_gap = median(gaining_gaps, gains) * LONGEST_GAP;

	for (size_t i = 1; i < count; i++) {
		if (rates[i] < idle_rate && live[i] == live[i - 1])
			continue;
		series.seconds[series.count] = series.seconds[series.count - 1] + fmin(gaps[i], longest_gap);
		series.bytes[series.count++] = live[i];
	}
	return series;
}
