/* Which shapes over time count as growth, exact and under sampling. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "analyzer/model/report.h"
#include "tests/unit/assert_between.h"

enum { POINTS = 20, SAMPLE_BYTES = 512 << 10, RUNS = 1000 };

/* After so many points the process is idle. */
static int busy_points = POINTS;

/* The growth that is found in a run of one site, read once a second. */
static int64_t growth_of(const int64_t live[POINTS], uint64_t sample_bytes)
{
	struct profile profile = { 0 };
	struct ledger *heap = &profile.ledgers[LEDGER_HEAP];
	struct history history = { 0 };
	int64_t allocations = 0;
	struct report report;
	struct xt_error err;

	catalog_init(&profile.catalog);
	profile.catalog.sample_bytes = sample_bytes;
	vec_push(&heap->stacks, (struct stack_costs){ .costs.allocations = 1 });
	vec_push(&history.stacks, EMPTY_STACK);
	for (int i = 0; i < POINTS; i++) {
		allocations += i < busy_points ? 100 : 1;
		vec_push(&history.points, (struct history_point){ (uint64_t)1000 * (i + 1), i + 1, allocations });
		vec_push(&history.live_bytes, live[i]);
	}
	vec_push(&heap->histories, history);
	assert_true(report_build(&report, &(struct report_options){ 0 }, &profile, NULL, &err));

	int64_t growth = report.sites.items[0]->growth_bytes_per_s;

	report_destroy(&report);
	return growth;
}

#define GROWTH_OF(expression)                                                                                          \
	({                                                                                                             \
		int64_t live[POINTS];                                                                                  \
		for (int t = 0; t < POINTS; t++)                                                                       \
			live[t] = (int64_t)(expression);                                                               \
		growth_of(live, 0);                                                                                    \
	})

static void leaks_grow(void **state UNUSED)
{
	assert_int_equal(GROWTH_OF(1000 * t), 1000);
	assert_int_equal(GROWTH_OF(900000000 + 16 * t), 16);
	assert_int_equal(GROWTH_OF(t == POINTS - 1 ? 0 : 1000 * t), 1000);
	assert_int_equal(GROWTH_OF(t < 8 ? 0 : 1000 * (t - 8)), 1000);
	assert_between(GROWTH_OF(1000 * t + t % 2 * 1500), 900, 1100);
	assert_between(GROWTH_OF(1000 << (int)log2(t + 1)), 500, 1500);
}

static void tables_caches_and_bursts_do_not(void **state UNUSED)
{
	assert_int_equal(GROWTH_OF(30000000), 0);
	assert_int_equal(GROWTH_OF(1000 * MIN(t, 3)), 0);
	assert_int_equal(GROWTH_OF(1000 * MIN(t, 12)), 0);
	assert_int_equal(GROWTH_OF(1e6 * (1 - exp(-t / 2.0))), 0);
	assert_int_equal(GROWTH_OF(1000 * (t % 5)), 0);
	assert_int_equal(GROWTH_OF(t < 17 ? 0 : 1000000), 0);
	assert_int_equal(GROWTH_OF(1000 * MIN(t, POINTS - t)), 0);
}

static void idle_time_hides_no_leak_and_makes_none(void **state UNUSED)
{
	busy_points = 10;
	assert_int_equal(GROWTH_OF(1000 * MIN(t, 9)), 1000);
	assert_int_equal(GROWTH_OF(1000 * MIN(t, 3)), 0);
	busy_points = POINTS;
}

static int poisson(double mean, unsigned short seed[3])
{
	double product = erand48(seed);
	int count = 0;

	for (; product > exp(-mean); count++)
		product *= erand48(seed);
	return count;
}

/* In how many runs growth is found, if samples arrive at this rate and each lives for `lifetime` points. */
static int sampled_findings(double samples_per_point, int lifetime)
{
	unsigned short seed[3] = { 1, 2, 3 };
	int found = 0;

	for (int run = 0; run < RUNS; run++) {
		int64_t live[POINTS] = { 0 };

		for (int born = 0; born < POINTS; born++)
			for (int t = born, count = poisson(samples_per_point, seed); t < MIN(born + lifetime, POINTS);
			     t++)
				live[t] += count * SAMPLE_BYTES;
		found += growth_of(live, SAMPLE_BYTES) > 0;
	}
	return found;
}

static void a_sampled_leak_is_found_from_few_samples(void **state UNUSED)
{
	assert_between(sampled_findings(5.7 / POINTS, POINTS), RUNS * 90 / 100.0, RUNS);
	assert_between(sampled_findings(20.0 / POINTS, POINTS), RUNS * 98 / 100.0, RUNS);
}

static void a_sampled_cache_is_not_taken_for_one(void **state UNUSED)
{
	assert_between(sampled_findings(19.0 / 3, 3), 0, RUNS / 100.0);
	assert_between(sampled_findings(0.1, 1), 0, RUNS / 100.0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leaks_grow),
		cmocka_unit_test(tables_caches_and_bursts_do_not),
		cmocka_unit_test(idle_time_hides_no_leak_and_makes_none),
		cmocka_unit_test(a_sampled_leak_is_found_from_few_samples),
		cmocka_unit_test(a_sampled_cache_is_not_taken_for_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
