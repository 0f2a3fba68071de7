/* What the report makes of snapshots: which process, which moment, and which advice. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "analyzer/model/resident.h"

#define MB INT64_C(1000000)

struct fixture {
	struct profile profile;
	struct report_options options;
	struct report report;
	struct resident_analysis section;
};

static int start(void **state)
{
	struct fixture *f = *state = xcalloc(1, sizeof(*f));

	catalog_init(&f->profile.catalog);
	vec_push(&f->options.traces, "by hand");
	return 0;
}

static int finish(void **state)
{
	struct fixture *f = *state;

	resident_analysis_destroy(&f->section);
	report_destroy(&f->report);
	vec_free(&f->options.traces);
	free(f);
	return 0;
}

static uint32_t add_stack(struct fixture *f, uint32_t parent, const char *function)
{
	struct catalog *catalog = &f->profile.catalog;
	struct symbol symbol = { names_intern(&catalog->names, function), names_intern(&catalog->names, "app.c"), 1 };

	vec_push(&catalog->frames, (struct frame){ .offset = catalog->frames.count });
	catalog_set_symbols(catalog, catalog->frames.count - 1, &symbol, 1);
	vec_push(&catalog->stacks, (struct stack_node){ parent, catalog->frames.count - 1 });
	return catalog->stacks.count - 1;
}

/* A process whose one snapshot has so much free heap, all in whole pages, and 1 MB live. */
static struct resident_snapshot *add_process(struct fixture *f, int64_t peak_heap_bytes, uint64_t free_bytes)
{
	struct catalog *catalog = &f->profile.catalog;
	struct resident_snapshot snapshot = {
		.process = catalog->processes.count,
		.moment = MOMENT_END,
		.part_bytes = { [PART_HEAP_LIVE] = MB, [PART_HEAP_FREE] = free_bytes },
	};

	vec_extend(&snapshot.facts, FACT_COUNT);
	snapshot.facts.items[FACT_FREE_PAGE_BYTES] = free_bytes;
	snapshot.facts.items[FACT_AT_END] = 1;
	vec_push(&catalog->processes, (struct process){ .pid = 100 + snapshot.process });
	vec_push(&catalog->snapshots, snapshot);
	vec_push(&f->profile.selected_processes, true);
	for (int ledger = 0; ledger < LEDGER_COUNT; ledger++)
		vec_push(&f->profile.ledgers[ledger].processes, (struct costs){ .peak_bytes = peak_heap_bytes });
	return vec_last(&catalog->snapshots);
}

static const struct resident_analysis *build(struct fixture *f)
{
	struct xt_error err;

	assert_true(report_build(&f->report, &f->options, &f->profile, NULL, &err));
	resident_analyse(&f->section, &f->report);
	return &f->section;
}

static void allocate(struct fixture *f, uint64_t block_size, int64_t bytes)
{
	f->profile.ledgers[LEDGER_HEAP].bytes_by_size[histogram_bucket(block_size)] += bytes;
}

static void spread_over_arenas(struct resident_snapshot *snapshot)
{
	snapshot->facts.items[FACT_ARENA_COUNT] = 9;
	snapshot->facts.items[FACT_LARGEST_ARENA_FREE_BYTES] = snapshot->part_bytes[PART_HEAP_FREE] / 8;
}

static void no_snapshot_is_explained(void **state)
{
	struct fixture *f = *state;

	f->profile.from_heaptrack = true;
	assert_non_null(strstr(build(f)->absence, "heaptrack"));
}

static void the_largest_selected_process_is_chosen(void **state)
{
	struct fixture *f = *state;

	add_process(f, 0, 10 * MB);
	add_process(f, 0, 30 * MB);
	add_process(f, 0, 20 * MB);
	f->profile.selected_processes.items[1] = false;
	assert_int_equal(build(f)->split.process->pid, 102);
	assert_int_equal(f->section.split.process_count, 2);
	assert_int_equal(f->section.split.rss_bytes[MOMENT_PEAK], 21 * MB);
}

static void pinning_is_grouped_by_site(void **state)
{
	struct fixture *f = *state;
	struct resident_snapshot *snapshot = add_process(f, 0, 100 * MB);
	uint32_t once = add_stack(f, 0, "once"), twice = add_stack(f, 0, "twice");

	vec_push(&snapshot->pinning, (struct pinning_stack){ once, 40 * MB });
	vec_push(&snapshot->pinning, (struct pinning_stack){ twice, 30 * MB });
	vec_push(&snapshot->pinning, (struct pinning_stack){ add_stack(f, twice, "xmalloc"), 20 * MB });
	assert_int_equal(build(f)->pinning.count, 2);
	assert_string_equal(f->section.pinning.items[0].site->where.function, "twice");
	assert_int_equal(f->section.pinning.items[0].pinned_bytes, 50 * MB);
}

static void arenas_that_took_turns_can_be_merged(void **state)
{
	spread_over_arenas(add_process(*state, 10 * MB, 80 * MB));
	assert_string_equal(build(*state)->advice.items[0].setting, "glibc.malloc.arena_max=1");
}

static void arenas_that_were_full_together_cannot(void **state)
{
	spread_over_arenas(add_process(*state, 80 * MB, 80 * MB));
	assert_null(build(*state)->advice.items[0].setting);
}

static void the_threshold_fits_the_blocks(void **state)
{
	add_process(*state, 80 * MB, 80 * MB);
	allocate(*state, 40000, 80 * MB);
	assert_string_equal(build(*state)->advice.items[0].setting,
	                    "glibc.malloc.mmap_threshold=32768:glibc.malloc.top_pad=0");
}

static void large_temporaries_are_not_blamed_for_small_holes(void **state)
{
	add_process(*state, 80 * MB, 80 * MB);
	allocate(*state, 100, 80 * MB);
	allocate(*state, 40000, 5000 * MB);
	assert_null(build(*state)->advice.items[0].setting);
}

static void a_missed_peak_is_admitted(void **state)
{
	struct fixture *f = *state;

	add_process(f, 0, 0);
	f->profile.catalog.processes.items[0].peak_rss_bytes = 50 * MB;
	assert_non_null(strstr(build(f)->caveats.items[0], "reached 50.00M"));
	assert_int_equal(f->section.advice.count, 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(no_snapshot_is_explained),
		TEST(the_largest_selected_process_is_chosen),
		TEST(pinning_is_grouped_by_site),
		TEST(arenas_that_took_turns_can_be_merged),
		TEST(arenas_that_were_full_together_cannot),
		TEST(the_threshold_fits_the_blocks),
		TEST(large_temporaries_are_not_blamed_for_small_holes),
		TEST(a_missed_peak_is_admitted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
