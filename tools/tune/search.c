#include "tools/tune/search.h"

#include "tools/tune/statistics.h"

enum { MOST_FINALISTS = 3 };

/* For each finalist, at each of two looks: noise gets one through in under 2.5% of searches. */
#define GREATEST_CHANCE 0.004

#define LEAST_GAIN 0.05
#define NEARLY_BEST 0.95  /* of the greatest gain; among such, the least drastic setting wins */
#define STILL_IN_RACE 0.5 /* of the greatest gain */
#define MOST_SLOWDOWN 2.0 /* beyond this, memory is not worth its price */
#define QUICK_RUN_S 0.2   /* such a program is noisier, and can afford more rounds */
#define LIMIT_FACTOR 4
#define LIMIT_MARGIN_S 3
#define BASELINE_PATIENCE 10 /* the baseline's timing out ends the search, so it gets longer */

static const double least_saving[GOAL_COUNT] = { [GOAL_MEMORY] = 1e6, [GOAL_TIME] = 0.002 };

typedef VEC(struct candidate *) field;

static struct candidate *baseline_of(const struct search *search)
{
	return &search->candidates.items[0];
}

/* Some settings lower only the peak, and others only what stays resident after it. Both count. */
static samples judged_costs(const struct candidate *candidate, enum goal goal)
{
	samples costs = { 0 };

	for (size_t i = candidate->judged_from; i < candidate->runs.count; i++) {
		const double *measures = candidate->runs.items[i].measures;

		vec_push(&costs, goal == GOAL_TIME ? measures[MEASURE_TIME]
		                                   : (measures[MEASURE_PEAK_RSS] + measures[MEASURE_MEAN_RSS]) / 2);
	}
	return costs;
}

static bool is_too_slow(const struct search *search, const struct candidate *candidate)
{
	double usual_s = candidate_median(baseline_of(search), MEASURE_TIME, 0);

	return candidate_median(candidate, MEASURE_TIME, 0) > usual_s * MOST_SLOWDOWN + QUICK_RUN_S;
}

/* Sets its gain and chance, and returns whether the gain is large enough to matter. */
static bool compare_with_baseline(const struct search *search, struct candidate *candidate)
{
	AUTO_FREE samples usual = judged_costs(baseline_of(search), search->goal);
	AUTO_FREE samples costs = judged_costs(candidate, search->goal);
	double usual_cost = samples_median(&usual), saving = usual_cost - samples_median(&costs);

	candidate->gain = saving / usual_cost;
	candidate->chance = samples_chance_of_lower(&costs, &usual);
	return candidate->gain >= LEAST_GAIN && saving >= least_saving[search->goal];
}

static double limit_for(const struct search *search, const struct candidate *candidate)
{
	double limit_s = search->slowest_baseline_s * LIMIT_FACTOR + LIMIT_MARGIN_S;

	if (search->limit_s > 0 || search->slowest_baseline_s == 0)
		return search->limit_s;
	return candidate == baseline_of(search) ? limit_s * BASELINE_PATIENCE : limit_s;
}

static bool run_once(struct search *search, struct candidate *candidate, struct search_step step, struct xt_error *err)
{
	bool is_baseline = candidate == baseline_of(search);
	struct run run;

	step.candidate = candidate;
	if (!search->run(search->context, &step, limit_for(search, candidate), &run, err))
		return false;
	if (run.failure[0]) {
		candidate->failed_run = run;
		candidate->verdict = VERDICT_FAILED;
		return !is_baseline || failure(err, "the program fails without any tuning: %s", run.failure);
	}
	if (is_baseline)
		search->slowest_baseline_s = MAX(search->slowest_baseline_s, run.measures[MEASURE_TIME]);
	vec_push(&candidate->runs, run);
	return true;
}

/* The baseline and those entrants that have not failed, shuffled. */
static field draw_order(struct search *search, const field *entrants)
{
	field order = { 0 };

	vec_push(&order, baseline_of(search));
	vec_for(entrant, entrants) {
		if ((*entrant)->verdict == VERDICT_FAILED)
			continue;
		vec_push(&order, *entrant);

		size_t place = nrand48(search->random_state) % order.count;

		*vec_last(&order) = order.items[place];
		order.items[place] = *entrant;
	}
	return order;
}

static bool run_rounds(struct search *search, const field *entrants, const char *stage, size_t count,
                       struct xt_error *err)
{
	bool going = true;

	for (size_t round = 1; going && round <= count; round++) {
		AUTO_FREE field order = draw_order(search, entrants);

		for (size_t i = 0; going && order.count > 1 && i < order.count; i++)
			going = run_once(search, order.items[i],
			                 (struct search_step){ stage, round, count, i + 1, order.count, NULL }, err);
	}
	return going;
}

static void start_afresh(struct search *search, const field *entrants)
{
	baseline_of(search)->judged_from = baseline_of(search)->runs.count;
	vec_for(entrant, entrants)
		(*entrant)->judged_from = (*entrant)->runs.count;
}

/* The first run fills the page cache and takes the input from its source, so it is not counted. */
static bool warm_up(struct search *search, struct xt_error *err)
{
	if (search->slowest_baseline_s > 0)
		return true;

	bool ran = run_once(search, baseline_of(search), (struct search_step){ "warming up", 1, 1, 1, 1, NULL }, err);

	baseline_of(search)->runs.count = 0;
	return ran;
}

static bool screen(struct search *search, struct xt_error *err)
{
	static const char *const stages[GOAL_COUNT] = { "trying settings for memory", "trying settings for time" };
	size_t rounds = search->slowest_baseline_s < QUICK_RUN_S ? 3 : 2;
	AUTO_FREE field entrants = { 0 };

	vec_for(candidate, &search->candidates)
		if (candidate->serves[search->goal] && candidate->verdict != VERDICT_FAILED)
			vec_push(&entrants, candidate);
	start_afresh(search, &entrants);

	bool ran = run_rounds(search, &entrants, stages[search->goal], rounds, err);

	vec_for(entrant, &entrants) {
		if (!ran || (*entrant)->verdict == VERDICT_FAILED)
			continue;
		if (!compare_with_baseline(search, *entrant))
			(*entrant)->verdict = VERDICT_NO_GAIN;
		else
			(*entrant)->verdict = is_too_slow(search, *entrant) ? VERDICT_TOO_SLOW : VERDICT_UNCONFIRMED;
	}
	return ran;
}

/* Of those with this verdict for the present goal, the first whose gain is nearly the greatest. NULL if there is none.
 */
static struct candidate *preferred(const struct search *search, enum verdict verdict)
{
	double greatest = 0;

	vec_for(candidate, &search->candidates)
		if (candidate->serves[search->goal] && candidate->verdict == verdict)
			greatest = MAX(greatest, candidate->gain);
	vec_for(candidate, &search->candidates)
		if (candidate->serves[search->goal] && candidate->verdict == verdict &&
		    candidate->gain >= greatest * NEARLY_BEST)
			return candidate;
	return NULL;
}

/* A finalist counts as noise until it proves otherwise. */
static field pick_finalists(const struct search *search)
{
	field finalists = { 0 };

	for (struct candidate *next;
	     finalists.count < MOST_FINALISTS && (next = preferred(search, VERDICT_UNCONFIRMED));) {
		if (finalists.count > 0 && next->gain < finalists.items[0]->gain * STILL_IN_RACE)
			break;
		next->verdict = VERDICT_NOISE;
		vec_push(&finalists, next);
	}
	return finalists;
}

/* Returns whether more runs could change the choice: whether the one that now looks best is still unproven. */
static bool judge(const struct search *search, const field *finalists)
{
	double greatest_unproven = 0;

	vec_for(finalist, finalists) {
		struct candidate *candidate = *finalist;

		if (candidate->verdict == VERDICT_FAILED)
			continue;

		bool matters = compare_with_baseline(search, candidate);

		candidate->verdict = matters && candidate->chance <= GREATEST_CHANCE ? VERDICT_BETTER : VERDICT_NOISE;
		if (is_too_slow(search, candidate))
			candidate->verdict = VERDICT_TOO_SLOW;
		if (matters && candidate->verdict == VERDICT_NOISE)
			greatest_unproven = MAX(greatest_unproven, candidate->gain);
	}

	const struct candidate *proven = preferred(search, VERDICT_BETTER);

	return greatest_unproven * NEARLY_BEST > (proven ? proven->gain : 0);
}

static bool decide(struct search *search, const field *finalists, struct xt_error *err)
{
	static const char *const stages[] = { "confirming", "confirming a close call" };

	start_afresh(search, finalists);
	for (size_t look = 0; look < LENGTH(stages); look++) {
		if (!run_rounds(search, finalists, stages[look], search->deciding_runs, err)) {
			vec_for(finalist, finalists)
				if ((*finalist)->verdict != VERDICT_FAILED)
					(*finalist)->verdict = VERDICT_UNCONFIRMED;
			return false;
		}
		if (!judge(search, finalists))
			break;
	}
	return true;
}

/* Finalists that are all disqualified make way for the next ones. Those that were noise do not, or one would win by
 * luck. */
static bool hold_finals(struct search *search, struct xt_error *err)
{
	bool going = true, settled = false;

	while (going && !settled && preferred(search, VERDICT_UNCONFIRMED)) {
		AUTO_FREE field finalists = pick_finalists(search);

		going = decide(search, &finalists, err);
		vec_for(finalist, &finalists)
			settled |= (*finalist)->verdict >= VERDICT_NOISE;
	}
	return going;
}

bool search_for(struct search *search, enum goal goal, struct xt_error *err)
{
	search->goal = goal;
	search->searched[goal] = true;
	if (!warm_up(search, err) || !screen(search, err) || !hold_finals(search, err))
		return false;

	struct candidate *best = preferred(search, VERDICT_BETTER);

	if (best)
		best->verdict = VERDICT_BEST;
	search->best = best;
	return true;
}

static bool always_printed(const struct candidate *candidate, uint32_t checksum)
{
	vec_for(run, &candidate->runs)
		if (run->output_checksum != checksum)
			return false;
	return true;
}

bool search_output_differs(const struct search *search, const struct candidate *candidate)
{
	const struct candidate *baseline = baseline_of(search);
	uint32_t usual = baseline->runs.count ? baseline->runs.items[0].output_checksum : 0;

	return baseline->runs.count > 1 && always_printed(baseline, usual) && !always_printed(candidate, usual);
}
