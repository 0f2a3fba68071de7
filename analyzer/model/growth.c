/* Finds the sites whose live bytes keep rising in some process, and tells turnover from growth. */
#include <math.h>

#include "analyzer/model/internals.h"
#include "analyzer/model/process_life.h"

enum {
	FREED_MIN_PERCENT = 1, /* of the peak: smaller growth that is freed in the end is no news */
	TURNOVER_PERCENT = 80, /* of a site's live blocks that replace older ones */
	MIN_TURNOVER_BYTES = 256000,
	MIN_RSS_CHECKED_BYTES = 4000000,
	LEVEL_RSS_DIVISOR = 4,
};

/* A program that starts up and then waits has also grown for all the time that it worked. */
static const double MIN_WORKING_SECONDS = 0.75;

/* One site in one process. */
struct readings {
	const struct site *site;
	int64_t live[HISTORY_POINTS];
	int64_t replacing_bytes; /* of the last reading */
	struct trend trend;
};

/* What the rate over several processes needs. */
struct span_of_growth {
	double gained_bytes, seconds;
	uint64_t first_ms, last_ms;
};

struct judge {
	struct report *report;
	enum ledger_id ledger;
	struct idmap first_cpu_reading, knows_older_frees; /* by process */
	struct idmap turnover;                             /* by process and stack, to an observation plus 1 */
	struct idmap growth_of_site;                       /* and of the ledger */
	VEC(struct span_of_growth) spans;                  /* beside report.growing */
	struct growth largest_turnover;
	bool turnover_is_guessed;
};

typedef VEC(struct readings) readings_list;

static void index_observations(struct judge *judge)
{
	const observation_list *observations = &judge->report->profile.catalog.observations;

	for (size_t number = observations->count; number > 0; number--) {
		const struct observation *seen = &observations->items[number - 1];

		if (seen->kind == OBSERVED_CPU_TIME)
			idmap_put(&judge->first_cpu_reading, seen->process, number);
		else if (seen->kind == OBSERVED_OLDER_FREES)
			idmap_put(&judge->knows_older_frees, seen->process, 1);
		else if (seen->kind == OBSERVED_TURNOVER)
			idmap_put(&judge->turnover, (uint64_t)seen->process << 32 | seen->stack, number);
	}
}

static struct process_life life_of(const struct judge *judge, const struct history *history)
{
	const struct profile *profile = &judge->report->profile;
	const struct observation *all = profile->catalog.observations.items;
	struct process_life life = {
		.history = history,
		.end_ms = vec_last(&history->points)->time_ms,
		.sample_bytes = judge->ledger == LEDGER_HEAP ? (double)profile->catalog.sample_bytes : 0,
	};
	size_t number = idmap_get(&judge->first_cpu_reading, history->process);

	if (history->process < profile->catalog.processes.count)
		life.end_ms = MAX(life.end_ms,
		                  profile->catalog.processes.items[history->process].ended_ms ?: profile->duration_ms);
	/* Under --to, the run is the stretch in which the chosen blocks were allocated. */
	for (size_t point = history->points.count - 1; judge->report->options.request.filter.to.set && point > 0;
	     point--) {
		life.end_ms = history->points.items[point].time_ms;
		if (history->points.items[point].allocations > history->points.items[point - 1].allocations)
			break;
	}
	life.cpu = number ? &all[number - 1] : NULL;
	for (; number > 0 && number <= profile->catalog.observations.count &&
	       life.cpu_count < 2 * (size_t)HISTORY_POINTS && all[number - 1].kind == OBSERVED_CPU_TIME &&
	       all[number - 1].process == history->process;
	     number++)
		life.cpu_count++;
	return life;
}

static readings_list readings_by_site(const struct judge *judge, const struct history *history)
{
	const struct report *report = judge->report;
	const uint32_t *rules = report->internals->rule_of_stack;
	size_t count = history->points.count;
	readings_list sites = { 0 };
	AUTO_IDMAP by_site = { 0 };

	for (size_t row = 0; row < history->stacks.count; row++) {
		enum stack_id stack = history->stacks.items[row];
		const int64_t *live = &history->live_bytes.items[row * count];
		uint32_t number = idmap_get(&judge->turnover, (uint64_t)history->process << 32 | stack);

		if (rules && rules[stack])
			continue;

		const struct site *site = report_site_of(report, stack);
		struct readings *sum = vec_item_for(&sites, &by_site, site->id, (struct readings){ .site = site });

		for (size_t point = 0; point < count; point++)
			sum->live[point] = MIN(sum->live[point] + live[point], INT64_MAX / 4);
		if (number && judge->ledger == LEDGER_HEAP)
			sum->replacing_bytes =
				MIN(sum->replacing_bytes +
			                    MIN((int64_t)report->profile.catalog.observations.items[number - 1].bytes,
			                        live[count - 1]),
			            INT64_MAX / 4);
	}
	return sites;
}

static struct trend judge_site(const struct process_life *life, const int64_t *live)
{
	struct trend whole = trend_of(whole_life(life, live));

	if (life->sample_bytes > 0 || (whole.bytes_per_s > 0 && whole.is_steady))
		return whole;

	struct trend working = trend_of(working_life(life, live));

	return working.bytes_per_s > 0 && working.is_steady && working.seconds >= MIN_WORKING_SECONDS ? working : whole;
}

static struct growth growth_of(const struct judge *judge, const struct process_life *life, const struct readings *site)
{
	struct series series = whole_life(life, site->live);
	int64_t *live = report_table(judge->report, series.count, sizeof(*live));
	struct growth growth = {
		.site = site->site,
		.ledger = judge->ledger,
		.bytes_per_s = (int64_t)fmin(site->trend.bytes_per_s, (double)(INT64_MAX / 2)),
		.process = life->history->process,
		.live_bytes = live,
		.length = series.count,
		.gained_bytes = site->trend.gained_bytes,
		.duration_ms = (uint64_t)(site->trend.seconds * 1000),
		.is_steady = site->trend.is_steady,
		.is_freed_at_end = site->trend.is_freed_at_end,
		.mostly_waits = life_is_mostly_waiting(life),
	};

	for (size_t point = 0; point < series.count; point++)
		live[point] = series.bytes[point];
	for (size_t point = 0; point < life->history->points.count; point++)
		growth.highest_bytes = MAX(growth.highest_bytes, site->live[point]);
	return growth;
}

static void add_growth(struct judge *judge, const struct process_life *life, struct growth growth)
{
	struct growth *known = vec_item_for(&judge->report->growing, &judge->growth_of_site,
	                                    (uint64_t)growth.site->id * LEDGER_COUNT + growth.ledger, growth);
	size_t index = known - judge->report->growing.items;

	if (index == judge->spans.count)
		vec_push(&judge->spans, (struct span_of_growth){ .first_ms = UINT64_MAX });

	struct span_of_growth *span = &judge->spans.items[index];

	growth.process_count = ++known->process_count;
	if (growth.gained_bytes > known->gained_bytes)
		*known = growth;
	span->gained_bytes += (double)growth.bytes_per_s * (double)growth.duration_ms / 1000;
	span->seconds += (double)growth.duration_ms / 1000;
	span->first_ms = MIN(span->first_ms, life->history->points.items[0].time_ms);
	span->last_ms = MAX(span->last_ms, life->end_ms);
}

/* Where the frees of older blocks were not measured, a level RSS shows that there were some. */
static bool rss_belies(const struct judge *judge, const struct history *history, const readings_list *sites)
{
	const struct profile *profile = &judge->report->profile;
	uint64_t first_ms = history->points.items[0].time_ms, first_rss = 0, last_rss = 0;
	double gained_bytes = 0;

	if (!profile->catalog.windowed || judge->ledger != LEDGER_HEAP ||
	    idmap_get(&judge->knows_older_frees, history->process))
		return false;
	vec_for(site, sites)
		gained_bytes += site->trend.bytes_per_s > 0 ? (double)site->trend.gained_bytes : 0;
	vec_for(point, &profile->rss) {
		first_rss = point->time_ms <= first_ms || first_rss == 0 ? point->bytes : first_rss;
		last_rss = point->bytes;
	}
	return first_rss > 0 && gained_bytes >= MIN_RSS_CHECKED_BYTES &&
	       ((double)last_rss - (double)first_rss) * LEVEL_RSS_DIVISOR < gained_bytes;
}

static bool is_news(const struct judge *judge, const struct process_life *life, const struct readings *site)
{
	const struct report *report = judge->report;
	const struct ledger *ledger = &report->profile.ledgers[judge->ledger];
	enum process_id process = life->history->process;
	int64_t peak_bytes = process < ledger->processes.count ? ledger->processes.items[process].peak_bytes : 0;

	/* A site that holds no more than it did in the baseline is no difference, even if it grows in both. */
	if (report->is_diff && site->site->costs.leaked_bytes <= 0 && site->site->costs.peak_bytes <= 0)
		return false;
	return site->trend.bytes_per_s > 0 && site->trend.gained_bytes > 0 &&
	       (!site->trend.is_freed_at_end ||
	        (double)site->trend.gained_bytes * 100 >= (double)peak_bytes * FREED_MIN_PERCENT);
}

static void judge_process(struct judge *judge, const struct history *history)
{
	struct process_life life = life_of(judge, history);
	AUTO_FREE readings_list sites = readings_by_site(judge, history);

	vec_for(site, &sites)
		site->trend = judge_site(&life, site->live);

	bool is_level = rss_belies(judge, history, &sites);

	vec_for(site, &sites) {
		if (!is_news(judge, &life, site))
			continue;

		struct growth growth = growth_of(judge, &life, site);
		double replacing =
			(double)site->replacing_bytes / fmax((double)site->live[history->points.count - 1], 1);

		if (!is_level && replacing * 100 < TURNOVER_PERCENT) {
			growth.bytes_per_s = MAX(llround((double)growth.bytes_per_s * (1 - replacing)), 1);
			growth.gained_bytes = llround((double)growth.gained_bytes * (1 - replacing));
			add_growth(judge, &life, growth);
		} else if (growth.gained_bytes > judge->largest_turnover.gained_bytes) {
			judge->largest_turnover = growth;
			judge->turnover_is_guessed = is_level;
		}
	}
}

static void mention_turnover(const struct judge *judge)
{
	const struct growth *largest = &judge->largest_turnover;

	if (largest->gained_bytes >= MIN_TURNOVER_BYTES)
		finding_add_at(
			judge->report, FOUND_TURNOVER, largest->site,
			judge->turnover_is_guessed
				? "%s keeps %s a second, but the RSS stays level, so its blocks most likely "
				  "replace older ones. To be sure, attach without --sample."
				: "%s keeps %s a second, but only in place of older blocks of that size, as a full "
				  "cache does. That is turnover, not growth.",
			report_site_words(judge->report, largest->site), format_bytes(largest->bytes_per_s).text);
}

static int by_rate(const void *left, const void *right)
{
	const struct growth *a = left, *b = right;

	return COMPARE(b->bytes_per_s, a->bytes_per_s) ?: COMPARE(a->site->id, b->site->id) ?: COMPARE(a->ledger, b->ledger);
}

/* Processes that run side by side add their rates, and those that run in turn do not. */
static void settle_rates(const struct judge *judge)
{
	struct report *report = judge->report;

	for (size_t i = 0; i < judge->spans.count; i++) {
		struct growth *growth = &report->growing.items[i];
		const struct span_of_growth *span = &judge->spans.items[i];
		double seconds = fmin(span->seconds, (double)(span->last_ms - span->first_ms) / 1000);
		struct site *site = report->internals->all_sites.items[growth->site->id];

		if (growth->process_count > 1 && seconds > 0)
			growth->bytes_per_s =
				(int64_t)fmax(fmin(span->gained_bytes / seconds, (double)(INT64_MAX / 2)), 1);
		site->growth_bytes_per_s = site->growth_bytes_per_s ?: growth->bytes_per_s;
	}
	vec_sort(&report->growing, by_rate);
}

void growth_measure(struct report *report)
{
	struct judge judge = { .report = report };
	enum ledger_id last = report->is_diff ? report->options.ledger : LEDGER_MAPPED;

	index_observations(&judge);
	for (judge.ledger = report->options.ledger; judge.ledger <= last; judge.ledger++)
		vec_for(history, &report->profile.ledgers[judge.ledger].histories)
			judge_process(&judge, history);
	settle_rates(&judge);
	mention_turnover(&judge);
	idmap_destroy(&judge.first_cpu_reading);
	idmap_destroy(&judge.knows_older_frees);
	idmap_destroy(&judge.turnover);
	idmap_destroy(&judge.growth_of_site);
	vec_free(&judge.spans);
}

ranking report_growing_sites(const struct report *report, size_t limit)
{
	ranking sites = { 0 };

	vec_for(growth, &report->growing)
		if (growth->ledger == report->options.ledger && growth->site->id < report->sites.count &&
		    sites.count < limit)
			vec_push(&sites, growth->site->id);
	return sites;
}
