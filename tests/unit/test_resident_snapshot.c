/* Snapshots of a child whose memory is laid out by hand, so that the figures are exact under any malloc. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "recorder/resident/split.h"

#define MIB (UINT64_C(1) << 20)
#define HEAP_BYTES (64 * MIB)
#define UNIT UINT64_C(65536) /* a whole number of pages on any machine */

static const enum stack_id NOTE_STACK = 1, BIG_STACK = 2, SPARSE_STACK = 3;

/* Offsets into the child's memory. Two heaps of one arena come first, then one mapping with several owners. */
#define SECOND_HEAP HEAP_BYTES
#define MIXED (2 * HEAP_BYTES + UNIT)
#define OWN_BLOCK (MIXED + 0 * UNIT)
#define OWN_MAPPING (MIXED + 8 * UNIT)
#define TRACER (MIXED + 16 * UNIT)
#define MIXED_END (MIXED + 24 * UNIT)
#define NOTE (SECOND_HEAP + 4 * UNIT + 48)

struct fixture {
	char *reserved, *base;
	pid_t child;
	VEC(struct resident_block) blocks;
	struct address_range mapped, tracer;
	struct resident_subject subject;
	struct catalog catalog;
	struct resident_snapshot snapshot;
	struct untouched untouched;
};

static void make_heap(char *heap, const char *arena, const char *previous, uint64_t touched)
{
	uintptr_t header[] = { (uintptr_t)arena, (uintptr_t)previous, 32 * UNIT, 32 * UNIT };

	mprotect(heap, 32 * UNIT, PROT_READ | PROT_WRITE);
	memset(heap, 1, touched);
	memcpy(heap, header, sizeof(header));
}

static void lay_out(char *base)
{
	int ring = memfd_create("xtrack-ring", 0);

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	if (ftruncate(ring, UNIT) == 0)
		memset(mmap(NULL, UNIT, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0), 1, UNIT);
	make_heap(base, base + 48, NULL, 10 * UNIT);
	make_heap(base + SECOND_HEAP, base + 48, base, 7 * UNIT);
	mprotect(base + MIXED, MIXED_END - MIXED, PROT_READ | PROT_WRITE);
	memset(base + OWN_BLOCK, 1, 2 * UNIT);
	(void)*(volatile char *)(base + OWN_BLOCK + 4 * UNIT); /* maps the zero page */
	memset(base + OWN_MAPPING, 1, 3 * UNIT);
	memset(base + TRACER, 1, 5 * UNIT);
}

static size_t next_blocks(const void *context, size_t *position, struct resident_block *blocks, size_t capacity)
{
	const struct fixture *f = context;
	size_t count = MIN(capacity, f->blocks.count - *position);

	memcpy(blocks, f->blocks.items + *position, count * sizeof(*blocks));
	*position += count;
	return count;
}

static int start_child(void **state)
{
	struct fixture *f = *state = xcalloc(1, sizeof(*f));

	f->reserved = mmap(NULL, 4 * HEAP_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	f->base = f->reserved + (-(uintptr_t)f->reserved & (HEAP_BYTES - 1));
	f->child = fork();
	if (f->child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		lay_out(f->base);
		raise(SIGSTOP);
		_exit(0);
	}

	uint64_t base = (uintptr_t)f->base;

	vec_push(&f->blocks, (struct resident_block){ base + NOTE, 100, NOTE_STACK, 0 });
	vec_push(&f->blocks, (struct resident_block){ base + OWN_BLOCK + 16, 7 * UNIT, BIG_STACK, 0 });
	f->mapped = (struct address_range){ base + OWN_MAPPING, base + TRACER };
	f->tracer = (struct address_range){ base + TRACER, base + MIXED_END };
	f->subject = (struct resident_subject){ .pid = f->child,
		                                .glibc_malloc = true,
		                                .knows_all_blocks = true,
		                                .next_blocks = next_blocks,
		                                .context = f,
		                                .mapped = &f->mapped,
		                                .mapped_count = 1,
		                                .tracer = &f->tracer,
		                                .tracer_count = 1 };
	catalog_init(&f->catalog);
	return waitpid(f->child, NULL, WUNTRACED) != f->child;
}

static int stop_child(void **state)
{
	struct fixture *f = *state;

	kill(f->child, SIGKILL);
	waitpid(f->child, NULL, 0);
	munmap(f->reserved, 4 * HEAP_BYTES);
	resident_snapshot_destroy(&f->snapshot);
	untouched_destroy(&f->untouched);
	catalog_destroy(&f->catalog);
	vec_free(&f->blocks);
	free(f);
	return 0;
}

/* Checks that the parts add up to the kernel's RSS, and returns them. */
static const uint64_t *split(struct fixture *f, enum page_source source)
{
	struct procfs_mapping rollup = { 0 };
	struct maps_reader reader;
	uint64_t file_bytes = 0;

	/* The kernel can change even a stopped process's RSS between the two readings. A wrong sum stays wrong. */
	for (int tries = 0; tries < 5; tries++) {
		resident_snapshot_destroy(&f->snapshot);
		assert_true(split_resident_memory(&f->snapshot, &f->subject, source, &f->catalog.names, &f->untouched));
		assert_true(maps_open(&reader, f->child, "smaps_rollup") && maps_next(&reader, &rollup));
		maps_close(&reader);
		if (resident_snapshot_rss(&f->snapshot) == rollup.bytes[SMAPS_RSS])
			break;
	}
	assert_int_equal(resident_snapshot_rss(&f->snapshot), rollup.bytes[SMAPS_RSS]);
	vec_for(library, &f->snapshot.libraries)
		file_bytes += library->resident_bytes;
	assert_int_equal(file_bytes, f->snapshot.part_bytes[PART_FILE]);
	return f->snapshot.part_bytes;
}

static uint64_t fact(const struct fixture *f, enum resident_fact which)
{
	return resident_fact(&f->snapshot, which);
}

static void each_page_goes_to_its_owner(void **state)
{
	struct fixture *f = *state;

	for (enum page_source source = PAGES_BY_SCAN; source <= PAGES_BY_PAGEMAP; source++) {
		const uint64_t *parts = split(f, source);

		assert_int_equal(parts[PART_HEAP_LIVE], 100 + 2 * UNIT - 16);
		assert_int_equal(parts[PART_HEAP_OVERHEAD], 12 + 16);
		assert_int_equal(parts[PART_MAPPED], 3 * UNIT);
		assert_int_equal(parts[PART_TRACER], 6 * UNIT);
		assert_true(parts[PART_STACK] > 0 && parts[PART_FILE] > 0);
		assert_int_equal(fact(f, FACT_THREAD_ARENA_FREE_BYTES), 17 * UNIT - 112);
		assert_int_equal(fact(f, FACT_OWN_MAPPING_BYTES), 2 * UNIT - 16);
		assert_int_equal(fact(f, FACT_BLOCK_BYTES), 100 + 7 * UNIT);
	}
}

static void a_block_pins_its_arena_below_it(void **state)
{
	struct fixture *f = *state;

	split(f, PAGES_BY_SCAN);
	assert_int_equal(fact(f, FACT_ARENA_COUNT), 2);
	assert_int_equal(f->snapshot.pinning.count, 1);
	assert_int_equal(f->snapshot.pinning.items[0].stack, NOTE_STACK);
	assert_int_equal(f->snapshot.pinning.items[0].pinned_bytes, 14 * UNIT + PAGE_BYTES - 112);
}

static void a_block_larger_than_the_hole_pins_nothing(void **state)
{
	struct fixture *f = *state;

	f->blocks.items[0].size = 20 * UNIT;
	split(f, PAGES_BY_SCAN);
	assert_int_equal(f->snapshot.pinning.count, 0);
}

static void a_guess_is_labelled(void **state)
{
	split(*state, PAGES_BY_GUESS);
	assert_true(fact(*state, FACT_GUESSED_BYTES) >= 27 * UNIT);
}

static void unknown_blocks_are_not_called_free(void **state)
{
	struct fixture *f = *state;
	uint64_t free_bytes = split(f, PAGES_BY_SCAN)[PART_HEAP_FREE];

	f->subject.inherited_bytes = 1000;
	assert_int_equal(split(f, PAGES_BY_SCAN)[PART_HEAP_FREE], free_bytes - 1000);
	assert_true(fact(f, FACT_BLOCKS_UNKNOWN) && f->snapshot.pinning.count == 1);
	f->subject.knows_all_blocks = false;
	assert_int_equal(split(f, PAGES_BY_SCAN)[PART_HEAP_FREE], 0);
	assert_int_equal(fact(f, FACT_UNSPLIT_HEAP_BYTES), free_bytes);
	assert_int_equal(f->snapshot.pinning.count, 0);
}

static void another_allocator_owns_the_mappings_with_blocks(void **state)
{
	struct fixture *f = *state;

	f->subject.glibc_malloc = false;

	const uint64_t *parts = split(f, PAGES_BY_SCAN);

	assert_int_equal(parts[PART_HEAP_LIVE] + parts[PART_HEAP_FREE], (7 + 2 + 3) * UNIT);
	assert_int_equal(parts[PART_HEAP_OVERHEAD] + parts[PART_MAPPED], 0);
	assert_true(fact(f, FACT_OTHER_ALLOCATOR));
}

static void impossible_blocks_do_not_break_the_sum(void **state)
{
	struct fixture *f = *state;

	vec_push(&f->blocks, (struct resident_block){ 0, 0, 0, 0 });
	vec_push(&f->blocks, (struct resident_block){ UINT64_MAX - 7, 100, 0, 0 });
	vec_push(&f->blocks, (struct resident_block){ (uintptr_t)f->base, UINT64_MAX, 0, 0 });
	for (int i = 0; i < 100000; i++)
		vec_push(&f->blocks, (struct resident_block){ PAGE_BYTES + i, UINT64_C(1) << 47, SPARSE_STACK, 0 });
	f->mapped = (struct address_range){ UINT64_MAX - 1, 5 };
	for (int part = 0; part < PART_COUNT; part++)
		assert_true(split(f, PAGES_BY_SCAN)[part] < UINT32_MAX);
}

static void a_process_that_is_gone_or_untraced_gives_nothing(void **state)
{
	struct fixture *f = *state;
	siginfo_t ending;

	kill(f->child, SIGKILL);
	assert_int_equal(waitid(P_PID, f->child, &ending, WEXITED | WNOWAIT), 0);
	assert_false(split_resident_memory(&f->snapshot, &f->subject, PAGES_BY_SCAN, &f->catalog.names, &f->untouched));
	f->subject.pid = getpid();
	assert_false(split_resident_memory(&f->snapshot, &f->subject, PAGES_BY_SCAN, &f->catalog.names, &f->untouched));
}

/* Feeds a sample every 10 ms and counts the snapshots. They are free, so that the machine's speed plays no part. */
static int run(struct fixture *f, struct resident_watch *watch, uint64_t ms, struct resident_sample sample)
{
	uint64_t end_ms = watch->sample.now_ms + ms;
	int taken = 0;

	for (sample.now_ms = watch->sample.now_ms + 10; sample.now_ms <= end_ms; sample.now_ms += 10)
		if (resident_watch_due(watch, sample)) {
			resident_watch_take(watch, &f->subject, sample.now_ms, &f->catalog.names);
			watch->cost_us = watch->budget->running_paid_us = 0;
			taken++;
		}
	return taken;
}

static void snapshots_follow_change(void **state)
{
	struct fixture *f = *state;
	struct resident_budget budget = { 0 };
	struct resident_watch watch = { .budget = &budget };

	assert_int_equal(run(f, &watch, 60000, (struct resident_sample){ .rss_bytes = 100 * MIB }), 1);
	assert_int_equal(run(f, &watch, 1000, (struct resident_sample){ .rss_bytes = 100 * MIB, .active = true }), 4);
	assert_int_equal(run(f, &watch, 30, (struct resident_sample){ .rss_bytes = 103 * MIB }), 1);

	uint64_t peak_ms = watch.peak.time_ms;

	f->blocks.count = 1;
	assert_int_equal(run(f, &watch, 5000, (struct resident_sample){ .rss_bytes = 50 * MIB }), 1);
	resident_watch_finish(&watch, &f->catalog);
	assert_int_equal(budget.watched_count, 0);
	assert_int_equal(f->catalog.snapshots.count, 2);
	assert_int_equal(f->catalog.snapshots.items[MOMENT_PEAK].time_ms, peak_ms);
	assert_int_equal(f->catalog.snapshots.items[MOMENT_END].moment, MOMENT_END);
	assert_int_equal(f->catalog.snapshots.items[MOMENT_END].part_bytes[PART_HEAP_LIVE], 100);
}

static void a_final_clean_up_is_told_from_an_earlier_one(void **state)
{
	struct fixture *f = *state;
	struct resident_budget budget = { 0 };
	struct resident_watch watch = { .budget = &budget };

	run(f, &watch, 1000, (struct resident_sample){ .rss_bytes = 100 * MIB, .heap_bytes = 90 * MIB });
	run(f, &watch, 1000, (struct resident_sample){ .rss_bytes = 100 * MIB, .heap_bytes = 50 * MIB });
	run(f, &watch, 20, (struct resident_sample){ .rss_bytes = 100 * MIB, .heap_bytes = 20 * MIB });
	assert_true(resident_watch_due_at_end(&watch, (struct resident_sample){ 2025, 100 * MIB, MIB, true }));
	resident_watch_take(&watch, &f->subject, 2025, &f->catalog.names);
	assert_int_equal(resident_fact(&watch.latest, FACT_JUST_FREED_BYTES), 49 * MIB);
	resident_watch_finish(&watch, &f->catalog);
}

static void debt_holds_back_all_but_what_matters(void **state)
{
	struct resident_budget budget = { 9000000, 9000000, .largest_rss_bytes = 10 * MIB };
	struct resident_watch watch = { .budget = &budget }, brief = watch;

	assert_int_equal(run(*state, &watch, 7000, (struct resident_sample){ .rss_bytes = 9 * MIB, .active = true }),
	                 0);
	assert_true(resident_watch_due_at_end(&watch, (struct resident_sample){ .now_ms = 7000, .rss_bytes = MIB }));
	assert_false(resident_watch_due_at_end(&brief, (struct resident_sample){ .rss_bytes = 10 * MIB }));
	assert_true(resident_watch_due_at_end(&brief, (struct resident_sample){ .rss_bytes = 20 * MIB }));
}

#define WITH_CHILD(test) cmocka_unit_test_setup_teardown(test, start_child, stop_child)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_CHILD(each_page_goes_to_its_owner),
		WITH_CHILD(a_block_pins_its_arena_below_it),
		WITH_CHILD(a_block_larger_than_the_hole_pins_nothing),
		WITH_CHILD(a_guess_is_labelled),
		WITH_CHILD(unknown_blocks_are_not_called_free),
		WITH_CHILD(another_allocator_owns_the_mappings_with_blocks),
		WITH_CHILD(impossible_blocks_do_not_break_the_sum),
		WITH_CHILD(a_process_that_is_gone_or_untraced_gives_nothing),
		WITH_CHILD(snapshots_follow_change),
		WITH_CHILD(a_final_clean_up_is_told_from_an_earlier_one),
		WITH_CHILD(debt_holds_back_all_but_what_matters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
