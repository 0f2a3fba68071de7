/* The shim's sampler and the cost counter's estimates, together and over many seeds. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/protocol/sampling.h"
#include "common/trace/cost_counter.h"
#include "tests/unit/assert_between.h"

static const struct {
	uint64_t size, count;
} population[] = { { 0, 20000 }, { 24, 30000 }, { 1000, 4000 }, { 30000, 200 }, { 3000000, 5 } };

static void sample_population(uint64_t seed, uint64_t sample_bytes, struct ledger *ledger)
{
	struct sampler sampler = { .random = hash_word(seed, 7) };
	struct catalog catalog;
	struct cost_counter counter;

	catalog_init(&catalog);
	vec_extend(&catalog.processes, 1);
	vec_extend(&catalog.threads, 1);
	cost_counter_init(&counter, &catalog, sample_bytes, false);
	for (uint32_t class_id = 0; class_id < LENGTH(population); class_id++) {
		uint64_t size = population[class_id].size;

		cost_counter_define_class(&counter, class_id, 0, 0, size, true);
		for (uint64_t i = 0; i < population[class_id].count; i++)
			if (!sampler_passes(&sampler, size) && sampler_decide(&sampler, size, sample_bytes))
				cost_counter_allocate(&counter, &counter.classes.items[class_id]);
	}
	cost_counter_finish(&counter, ledger);
	catalog_destroy(&catalog);
}

static void check_estimates(uint64_t sample_bytes, enum metric metric, int min_percent_covered)
{
	enum { SEEDS = 400 };
	double truth = 0, sum = 0, variance = 0;
	int covered = 0;

	for (size_t i = 0; i < LENGTH(population); i++)
		truth += (double)(population[i].count * (metric == METRIC_ALLOCATIONS ? 1 : population[i].size));
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		struct ledger ledger;

		sample_population(seed, sample_bytes, &ledger);
		sum += (double)ledger.totals.metric[metric];
		variance += ledger.variances.metric[metric];
		covered += fabs((double)ledger.totals.metric[metric] - truth) <=
		           1.96 * sqrt(ledger.variances.metric[metric]);
		ledger_destroy(&ledger);
	}
	print_message("1 in %llu bytes, metric %d: %d of %d within the 95%% interval, bias %.2f%%\n",
	              (unsigned long long)sample_bytes, metric, covered, SEEDS, (sum / SEEDS / truth - 1) * 100);
	assert_true(fabs(sum - SEEDS * truth) < 3.5 * sqrt(variance));
	assert_between(covered * 100.0 / SEEDS, min_percent_covered, 99);
}

static void estimates_are_unbiased_and_within_their_error(void **state UNUSED)
{
	check_estimates(512, METRIC_ALLOCATIONS, 92);
	check_estimates(4096, METRIC_LEAKED, 92);
	check_estimates(512 << 10, METRIC_LEAKED, 91);
	check_estimates(3 << 20, METRIC_LEAKED, 85);
}

static void distances_have_the_asked_mean(void **state UNUSED)
{
	enum { DRAWS = 200000 };
	struct sampler sampler = { .random = 1 };
	double sum = 0;

	for (int i = 0; i < DRAWS; i++)
		sum += (double)sampler_draw(&sampler, 1 << 30);
	assert_true(fabs(sum / DRAWS / (1 << 30) - 1) < 0.01);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(estimates_are_unbiased_and_within_their_error),
		cmocka_unit_test(distances_have_the_asked_mean),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
