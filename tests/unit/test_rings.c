/* Random histories go through the shim's ring writer, the merge and the trace, and must cost what a plain model says.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "analyzer/read/selection.h"
#include "preload/ring_writer.h"
#include "preload/seccomp_filters.h"
#include "preload/session.h"
#include "tests/unit/support_recording.h"

enum { THREADS = 4, STACKS = 40, ADDRESSES = 300, FIRST_FRAME = 0x1000, ADDRESS_STEP = 0x4010, FILTERED_THREAD = 1 };

struct wiped_on_fork_state wiped_on_fork;
struct shim_state shim;

__thread struct thread_state this_thread;
_Atomic uint32_t system_calls_pending;

enum call_verdict seccomp_filters_verdict(long number UNUSED, const uint64_t arguments[CALL_ARGUMENTS] UNUSED)
{
	return CALL_ALLOWED;
}

bool seccomp_filters_install_waits(void)
{
	return false;
}

long system_call_unchecked(long number UNUSED, const uint64_t arguments[CALL_ARGUMENTS] UNUSED)
{
	abort();
}

bool session_check(void)
{
	return true;
}

void session_lose_event(void)
{
	abort();
}

/* Both ends get the same addresses, or ThreadSanitizer could not see that they share memory. */
static char *rings;
static _Atomic size_t rings_taken[2];

struct ring *__wrap_ring_map_next(void **next_ring_page UNUSED, size_t stride, size_t bytes UNUSED)
{
	bool is_reader = bytes == (size_t)getpagesize();

	return (struct ring *)(rings + rings_taken[is_reader]++ * stride);
}

struct ring *__wrap_ring_remap(struct ring *ring, size_t old_bytes UNUSED, size_t new_bytes UNUSED)
{
	return ring;
}

struct model_block {
	bool live, pending;
	int stack, thread;
	int64_t size;
};

static struct model {
	pthread_mutex_t lock;
	struct model_block blocks[ADDRESSES];
	int last_address[THREADS];
	struct costs costs[STACKS];
	int64_t live_bytes, peak_bytes;
	struct costs filtered; /* of the blocks that FILTERED_THREAD allocates */
	uint64_t missed_frees;
	uint64_t now_ms;
} model;

struct actor {
	int number, steps;
	uint64_t random, max_size;
	struct ring_writer writer;
};

static _Atomic int actors_left;

static uint64_t draw(struct actor *actor, uint64_t below)
{
	actor->random = hash_word(actor->random, 1);
	return (actor->random >> 16) % below;
}

static void publish(struct actor *actor, enum record_tag tag, int address)
{
	ring_writer_publish(&actor->writer,
	                    ring_writer_begin(&actor->writer, tag, (uint64_t)ADDRESS_STEP * (address + 1), 0));
}

static void allocate(struct actor *actor, int address)
{
	struct model_block block = { true, false, draw(actor, STACKS), actor->number, draw(actor, actor->max_size) };
	uint64_t stack[] = { EMPTY_STACK_HASH, FIRST_FRAME + block.stack };

	ring_writer_send(&actor->writer, RECORD_STACK, stack, sizeof(stack), NULL);

	uint64_t *words = ring_writer_begin(&actor->writer, RECORD_ALLOCATE, (uint64_t)ADDRESS_STEP * (address + 1), 2);

	words[0] = stack_hash_extend(stack[0], stack[1], 0);
	words[1] = block.size;
	ring_writer_publish(&actor->writer, words + 2);

	model.blocks[address] = block;
	model.last_address[actor->number] = address;
	model.costs[block.stack].allocations++;
	model.costs[block.stack].leaked_bytes += block.size;
	model.live_bytes += block.size;
	if (block.thread == FILTERED_THREAD) {
		model.filtered.allocations++;
		model.filtered.leaked_bytes += block.size;
		model.filtered.peak_bytes = MAX(model.filtered.peak_bytes, model.filtered.leaked_bytes);
	}
	if (model.live_bytes <= model.peak_bytes)
		return;
	model.peak_bytes = model.live_bytes;
	for (int i = 0; i < STACKS; i++)
		model.costs[i].peak_bytes = model.costs[i].leaked_bytes;
}

/* `actor` is NULL if the shim does not see the free. */
static void count_free(const struct actor *actor, int address, struct model_block block)
{
	model.costs[block.stack].temporary +=
		actor && block.thread == actor->number && model.last_address[actor->number] == address;
	model.filtered.leaked_bytes -= block.thread == FILTERED_THREAD ? block.size : 0;
	model.costs[block.stack].leaked_bytes -= block.size;
	model.live_bytes -= block.size;
}

/* While a realloc runs, other threads may be given its old address, unless it is going to fail. */
static void reallocate(struct actor *actor, int address)
{
	struct model_block block = model.blocks[address];
	bool fails = draw(actor, 16) == 0;

	publish(actor, RECORD_FREE_BEGIN, address);
	model.blocks[address] = (struct model_block){ .pending = fails };
	pthread_mutex_unlock(&model.lock);
	sched_yield();
	pthread_mutex_lock(&model.lock);
	publish(actor, fails ? RECORD_FREE_CANCEL : RECORD_FREE_COMMIT, address);
	if (fails)
		model.blocks[address] = block;
	else
		count_free(actor, address, block);
	if (!fails && !model.blocks[address].live && !model.blocks[address].pending)
		allocate(actor, address);
}

static void act_once(struct actor *actor)
{
	int address = draw(actor, 3) == 0 ? model.last_address[actor->number] : (int)draw(actor, ADDRESSES);
	struct model_block *block = &model.blocks[address];

	if (draw(actor, 200) == 0) {
		model.now_ms += draw(actor, 30);
		ring_writer_send(&actor->writer, RECORD_TIME, &model.now_ms, sizeof(model.now_ms), NULL);
	}
	if (block->pending)
		return;
	if (!block->live) {
		allocate(actor, address);
	} else if (draw(actor, 30) == 0) {
		reallocate(actor, address);
	} else if (draw(actor, 300) == 0) {
		model.missed_frees++;
		count_free(NULL, address, *block);
		allocate(actor, address);
	} else {
		publish(actor, RECORD_FREE, address);
		count_free(actor, address, *block);
		block->live = false;
	}
}

static void begin_thread(struct actor *actor)
{
	if (!actor->writer.ring && !ring_writer_open(&actor->writer))
		abort();
	actor->writer.stamped = true;
	ring_writer_send(&actor->writer, RECORD_THREAD,
	                 &(struct thread_record){ actor->number + 1, actor->writer.index, 0 },
	                 sizeof(struct thread_record), NULL);
}

static void act_locked(struct actor *actor)
{
	pthread_mutex_lock(&model.lock);
	act_once(actor);
	pthread_mutex_unlock(&model.lock);
}

static void *act(void *argument)
{
	struct actor *actor = argument;

	begin_thread(actor);
	for (int step = 0; step < actor->steps; step++)
		act_locked(actor);
	actors_left--;
	return NULL;
}

enum { END_MS = 10000000 };

static void run_at_once(struct test_recording *test, struct actor *actors, uint64_t seed)
{
	pthread_t threads[THREADS];

	actors_left = THREADS;
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, act, &actors[i]), 0);
	for (uint64_t pause = seed; actors_left > 0; usleep((pause = hash_word(pause, 1)) % 2000))
		test_recording_drain(test, END_MS);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

/* The seed alone decides the history. Rings also pass to new threads, and there are marks. */
static void run_in_turn(struct test_recording *test, struct actor *actors, uint64_t seed)
{
	enum { STEPS_PER_ROUND = 700 };
	struct actor chooser = { .random = seed }, *actor = actors;

	for (int i = 0; i < THREADS; i++)
		begin_thread(&actors[i]);
	for (int step = 1; step <= THREADS * actors->steps; step++) {
		actor = draw(&chooser, 4) == 0 ? &actors[draw(&chooser, THREADS)] : actor;
		if (draw(&chooser, 1000) == 0)
			begin_thread(actor);
		if (draw(&chooser, 3000) == 0)
			ring_writer_send(&actor->writer, RECORD_MARK, NULL, 0, "mark");
		act_locked(actor);
		if (step % STEPS_PER_ROUND == 0)
			test_recording_drain(test, END_MS);
	}
}

struct history_plan {
	uint64_t seed, max_size;
	int steps;
	unsigned recorder_threads; /* 0: nothing is tallied */
	void (*run)(struct test_recording *test, struct actor *actors, uint64_t seed);
};

static buffer record_history(struct history_plan plan)
{
	enum { FEW_CLASSES = 1000, FEW_EVENTS = 4 };
	static struct test_recording test;
	static struct shared_control control;
	struct actor actors[THREADS];

	test_recording_open(&test, 0);
	if (plan.recorder_threads) {
		tallier_init(&test.recording.tallier, plan.recorder_threads);
		test.recording.tallier.min_events = FEW_EVENTS;
	}
	test.recording.sinks[LEDGER_HEAP].sweep_at = FEW_CLASSES;
	test.recording.full_bytes = 5000;
	model = (struct model){ .lock = PTHREAD_MUTEX_INITIALIZER };
	test.stream.ring_stride = test.welcome.ring_stride =
		plan.seed % 2 && plan.run == run_at_once ? RING_MIN_STRIDE : RING_MAX_STRIDE;
	shim = (struct shim_state){ .welcome = test.welcome, .control = &control };
	rings = mmap(NULL, THREADS * test.welcome.ring_stride, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
	             0);
	rings_taken[0] = rings_taken[1] = 0;
	ring_writers_start(rings, test.stream.header);
	for (int i = 0; i < THREADS; i++)
		actors[i] = (struct actor){
			.number = i, .steps = plan.steps, .random = plan.seed * THREADS + i, .max_size = plan.max_size
		};
	plan.run(&test, actors, plan.seed);
	test_recording_drain(&test, END_MS);
	assert_null(test.stream.corruption);
	assert_int_equal(test.stream.blocks.shard_count > 1, plan.recorder_threads > 0);
	return test_recording_finish(&test);
}

static struct profile load(buffer trace, struct load_request request)
{
	struct profile profile;
	struct xt_error err;

	assert_true(profile_load_bytes(&profile, "t", trace.items, trace.count, &request, &err));
	return profile;
}

static void assert_matches_model(const struct profile *profile)
{
	const struct ledger *heap = &profile->ledgers[LEDGER_HEAP];

	assert_true(catalog_is_complete(&profile->catalog));
	assert_int_equal(profile->catalog.missed_frees, model.missed_frees);
	assert_int_equal(heap->totals.peak_bytes, model.peak_bytes);
	assert_int_equal(heap->stacks.count, STACKS);
	vec_for(row, &heap->stacks) {
		const struct costs *expected =
			&model.costs[catalog_frame_of(&profile->catalog, row->stack)->offset - FIRST_FRAME];

		assert_memory_equal(row->costs.metric, expected->metric, sizeof(expected->metric));
	}
}

static void assert_filter_brackets_peak(buffer trace, bool is_tallied)
{
	struct profile profile = load(trace, (struct load_request){ .filter.thread = "2" });
	const struct ledger *heap = &profile.ledgers[LEDGER_HEAP];

	assert_true(catalog_is_complete(&profile.catalog));
	assert_int_equal(heap->totals.allocations, model.filtered.allocations);
	assert_int_equal(heap->totals.leaked_bytes, model.filtered.leaked_bytes);
	assert_true(heap->totals.peak_bytes <= model.filtered.peak_bytes);
	assert_true(heap->totals.peak_bytes + heap->unseen_peak_bytes >= model.filtered.peak_bytes);
	assert_true(is_tallied || heap->unseen_peak_bytes == 0);
	profile_destroy(&profile);
}

static void assert_holds_peak_at_peak(buffer trace)
{
	struct profile profile = load(trace, (struct load_request){ .at = { true, .mark = AT_PEAK } });

	vec_for(row, &profile.ledgers[LEDGER_HEAP].stacks)
		assert_int_equal(
			row->costs.leaked_bytes,
			model.costs[catalog_frame_of(&profile.catalog, row->stack)->offset - FIRST_FRAME].peak_bytes);
	assert_int_equal(profile.ledgers[LEDGER_HEAP].totals.leaked_bytes, model.peak_bytes);
	profile_destroy(&profile);
}

static void random_histories_cost_what_the_model_says(void **state UNUSED)
{
	static const unsigned recorder_threads[] = { 0, 1, 8, 0, 3 };

	for (uint64_t seed = 1; seed <= 15; seed++) {
		struct history_plan plan = { seed, seed % 3 == 0 ? 4 : 100000, seed % 4 == 0 ? 1000 : 8000,
			                     recorder_threads[seed % LENGTH(recorder_threads)], run_at_once };
		/* One recorder thread tallies only if threads overlap, which is up to the scheduler. */
		plan.run = plan.recorder_threads == 1 ? run_in_turn : plan.run;

		AUTO_FREE buffer trace = record_history(plan);
		struct profile summed = load(trace, (struct load_request){ 0 });
		struct profile replayed = load(trace, (struct load_request){ .force_replay = true });

		assert_true(summed.from_summary && !replayed.from_summary);
		assert_true(ledgers_are_equal(&summed.ledgers[LEDGER_HEAP], &replayed.ledgers[LEDGER_HEAP]));
		if (plan.run == run_at_once)
			assert_matches_model(&summed);
		assert_filter_brackets_peak(trace, plan.recorder_threads > 0);
		assert_holds_peak_at_peak(trace);
		profile_destroy(&summed);
		profile_destroy(&replayed);
	}
}

static uint64_t hash_of_regrowth(const struct catalog *catalog)
{
	uint64_t sum = 0;

	vec_for(seen, &catalog->observations)
		sum += hash_bytes(catalog_frame_of(catalog, seen->stack)->offset, seen->values, sizeof(seen->values));
	return sum;
}

static void assert_same_costs(buffer ordered, buffer tallied, struct load_request request)
{
	struct profile expected = load(ordered, request), found = load(tallied, request);
	const struct ledger *a = &expected.ledgers[LEDGER_HEAP], *b = &found.ledgers[LEDGER_HEAP];

	assert_true(catalog_is_complete(&found.catalog));
	assert_int_equal(hash_of_regrowth(&found.catalog), hash_of_regrowth(&expected.catalog));
	assert_true(a->totals.allocations > 0);
	assert_int_equal(b->totals.allocations, a->totals.allocations);
	assert_int_equal(b->totals.temporary, a->totals.temporary);
	assert_int_equal(b->totals.leaked_bytes, a->totals.leaked_bytes);
	assert_memory_equal(b->frees_by_age, a->frees_by_age, sizeof(a->frees_by_age));
	assert_true(b->totals.peak_bytes <= a->totals.peak_bytes);
	assert_true(b->totals.peak_bytes + b->unseen_peak_bytes >= a->totals.peak_bytes);
	assert_true(!filter_is_empty(&request.filter) || ledger_costs_are_equal(a, b));
	profile_destroy(&expected);
	profile_destroy(&found);
}

static void a_tally_gives_what_the_ordered_events_give(void **state UNUSED)
{
	const struct load_request requests[] = {
		{ .force_replay = false },
		{ .detailed_timeline = true },
		{ .filter.min_size = 2 },
		{ .filter = { .from = { true, 200, NULL }, .to = { true, 600, NULL } } },
		{ .filter.from = { true, .mark = "mark" } },
		{ .at = { true, 500, NULL } },
	};

	for (uint64_t seed = 1; seed <= 8; seed++) {
		struct history_plan plan = { seed, seed % 2 ? 5 : 1000, 6000, 0, run_in_turn };
		AUTO_FREE buffer ordered = record_history(plan);

		plan.recorder_threads = seed % 4 < 2 ? 1 : 4;

		AUTO_FREE buffer tallied = record_history(plan);

		for (size_t i = 0; i < LENGTH(requests); i++)
			assert_same_costs(ordered, tallied, requests[i]);
	}
}

/* Gives the allocations of what is intact, or -1 if nothing is. The damage must be noticed. */
static int64_t read_damaged(const uint8_t *data, size_t size)
{
	struct profile profile;
	struct xt_error err;
	bool loaded = profile_load_bytes(&profile, "t", data, size, &(struct load_request){ 0 }, &err);
	int64_t allocations = loaded ? profile.ledgers[LEDGER_HEAP].totals.allocations : -1;

	assert_true(!loaded || !catalog_is_complete(&profile.catalog));
	profile_destroy(&profile);
	return allocations;
}

static void every_cut_and_every_flipped_byte_is_noticed(void **state UNUSED)
{
	buffer trace = record_history((struct history_plan){ 4, 4, 60, 1, run_in_turn });
	int64_t intact = -1, all = 0;

	for (size_t size = 0; size < trace.count; size++) {
		int64_t allocations = read_damaged(trace.items, size);

		assert_true(allocations >= intact);
		intact = allocations;
	}
	for (int stack = 0; stack < STACKS; stack++)
		all += model.costs[stack].allocations;
	assert_int_equal(intact, all);
	for (size_t at = 0; at < trace.count; at++) {
		trace.items[at] ^= 0x41;
		assert_true(read_damaged(trace.items, trace.count) <= all);
		trace.items[at] ^= 0x41;
	}
	vec_free(&trace);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_histories_cost_what_the_model_says),
		cmocka_unit_test(a_tally_gives_what_the_ordered_events_give),
		cmocka_unit_test(every_cut_and_every_flipped_byte_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
