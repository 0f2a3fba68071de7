/* The search of xtrack_tune, over a simulated program whose true costs are known. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "tests/unit/assert_between.h"
#include "tools/tune/search.h"
#include "tools/tune/statistics.h"

enum { SETTINGS = 10, SEARCHES = 1000 };

/* Arrays are by setting, with the baseline first. A zero means the usual. */
struct simulation {
	double saving[SETTINGS], extra_s[SETTINGS];
	size_t fails_on_run[SETTINGS];
	double noise, drift_per_run;
	enum goal goal;

	struct search search;
	size_t runs[SETTINGS], all_runs;
	unsigned short random_state[3];
	enum verdict verdicts[SETTINGS];
};

static bool simulate_run(void *context, const struct search_step *step, double limit_s UNUSED, struct run *run,
                         struct xt_error *err UNUSED)
{
	struct simulation *world = context;
	size_t setting = step->candidate - world->search.candidates.items;
	double delay = -log(1 - erand48(world->random_state)) * world->noise;
	double cost =
		(1 - world->saving[setting]) * (1 + delay) * pow(1 + world->drift_per_run, (double)world->all_runs++);

	*run = (struct run){ .measures = { cost * 1e8, cost * 1e8, cost + world->extra_s[setting] } };
	if (++world->runs[setting] == world->fails_on_run[setting])
		snprintf(run->failure, sizeof(run->failure), "exit 1");
	return true;
}

/* The index of the best setting, 0 for none, or -1 if the search fails. */
static int best_of(struct simulation *world, unsigned short seed)
{
	struct search *search = &world->search;
	struct xt_error err;

	*search = (struct search){ .deciding_runs = LEAST_DECIDING_RUNS,
		                   .run = simulate_run,
		                   .context = world,
		                   .random_state = { 1, seed, 2 } };
	world->random_state[1] = world->random_state[2] = seed;
	for (size_t i = 0; i < SETTINGS; i++)
		vec_push(&search->candidates, (struct candidate){ .serves = { i > 0, i > 0 } });

	int best = search_for(search, world->goal, &err) ? 0 : -1;

	if (search->best)
		best = (int)(search->best - search->candidates.items);
	for (size_t i = 0; i < SETTINGS; i++)
		world->verdicts[i] = search->candidates.items[i].verdict;
	candidates_destroy(&search->candidates);
	return best;
}

static int count_outcomes(struct simulation start, int outcome)
{
	int count = 0;

	for (int seed = 0; seed < SEARCHES; seed++) {
		struct simulation world = start;

		count += best_of(&world, seed) == outcome;
	}
	return count;
}

static void the_rank_test_is_exact(void **state UNUSED)
{
	samples low = { (double[]){ 1, 2, 3, 4, 5 }, 5, 5 }, high = { (double[]){ 6, 7, 8, 9, 10 }, 5, 5 };

	assert_float_equal(samples_chance_of_lower(&low, &high), 1.0 / 252, 1e-7);
	assert_float_equal(samples_chance_of_lower(&high, &low), 1, 1e-7);
	low.items[4] = 9; /* three pairs out of order, and a tie */
	assert_float_equal(samples_chance_of_lower(&low, &high), 12.0 / 252, 1e-7);
	assert_float_equal(samples_median(&low), 3, 0);
}

static void noise_and_drift_are_rarely_taken_for_a_gain(void **state UNUSED)
{
	assert_between(count_outcomes((struct simulation){ .goal = GOAL_TIME, .noise = 0.5 }, 0), SEARCHES * 0.975,
	               SEARCHES);
	assert_between(
		count_outcomes((struct simulation){ .goal = GOAL_TIME, .noise = 0.02, .drift_per_run = -0.02 }, 0),
		SEARCHES * 0.975, SEARCHES);
}

static void a_real_gain_is_found_through_noise(void **state UNUSED)
{
	assert_between(count_outcomes((struct simulation){ .goal = GOAL_TIME, .noise = 0.1, .saving[6] = 0.3 }, 6),
	               SEARCHES * 0.975, SEARCHES);
}

static void a_tiny_gain_is_not_worth_a_setting(void **state UNUSED)
{
	assert_int_equal(best_of(&(struct simulation){ .saving[1] = 0.03 }, 0), 0);
}

static void the_least_drastic_of_equals_wins(void **state UNUSED)
{
	assert_int_equal(best_of(&(struct simulation){ .saving = { 0, 0.4, 0.79, 0.8 } }, 0), 2);
}

static void one_failure_rules_a_setting_out(void **state UNUSED)
{
	struct simulation world = { .saving = { 0, 0.9, 0.2 }, .fails_on_run[1] = 7 };

	assert_int_equal(best_of(&world, 0), 2);
	assert_int_equal(world.verdicts[1], VERDICT_FAILED);
	assert_int_equal(world.runs[1], 7);
	assert_int_equal(best_of(&(struct simulation){ .saving[1] = 0.9, .fails_on_run[0] = 5 }, 0), -1);
}

static void memory_is_not_bought_at_any_price(void **state UNUSED)
{
	struct simulation world = { .saving = { 0, 0.5, 0.2 }, .extra_s[1] = 5 };

	assert_int_equal(best_of(&world, 0), 2);
	assert_int_equal(world.verdicts[1], VERDICT_TOO_SLOW);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_rank_test_is_exact),
		cmocka_unit_test(noise_and_drift_are_rarely_taken_for_a_gain),
		cmocka_unit_test(a_real_gain_is_found_through_noise),
		cmocka_unit_test(a_tiny_gain_is_not_worth_a_setting),
		cmocka_unit_test(the_least_drastic_of_equals_wins),
		cmocka_unit_test(one_failure_rules_a_setting_out),
		cmocka_unit_test(memory_is_not_bought_at_any_price),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
