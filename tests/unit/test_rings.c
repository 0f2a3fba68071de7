/* Random histories go through the shim's ring writer, the merge and the trace, and must cost what a plain model says.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "preload/ring_writer.h"
#include "preload/seccomp_filters.h"
#include "preload/session.h"
#include "tests/unit/support_recording.h"

enum { THREADS = 4, STACKS = 40, ADDRESSES = 300, FIRST_FRAME = 0x1000 };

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
	ring_writer_publish(&actor->writer, ring_writer_begin(&actor->writer, tag, 16 * (address + 1), 0));
}

static void allocate(struct actor *actor, int address)
{
	struct model_block block = { true, false, draw(actor, STACKS), actor->number, draw(actor, actor->max_size) };
	uint64_t stack[] = { EMPTY_STACK_HASH, FIRST_FRAME + block.stack };

	ring_writer_send(&actor->writer, RECORD_STACK, stack, sizeof(stack), NULL);

	uint64_t *words = ring_writer_begin(&actor->writer, RECORD_ALLOCATE, 16 * (address + 1), 2);

	words[0] = stack_hash_extend(stack[0], stack[1], 0);
	words[1] = block.size;
	ring_writer_publish(&actor->writer, words + 2);

	model.blocks[address] = block;
	model.last_address[actor->number] = address;
	model.costs[block.stack].allocations++;
	model.costs[block.stack].leaked_bytes += block.size;
	model.live_bytes += block.size;
	if (model.live_bytes <= model.peak_bytes)
		return;
	model.peak_bytes = model.live_bytes;
	for (int i = 0; i < STACKS; i++)
		model.costs[i].peak_bytes = model.costs[i].leaked_bytes;
}

static void count_free(const struct actor *actor, int address, struct model_block block)
{
	model.costs[block.stack].temporary +=
		block.thread == actor->number && model.last_address[actor->number] == address;
	model.costs[block.stack].leaked_bytes -= block.size;
	model.live_bytes -= block.size;
}

/* While a realloc runs, other threads may be given its old address, unless it is going to fail. */
static void reallocate(struct actor *actor, int address)
{
	struct model_block block = model.blocks[address];
	bool fails = draw(actor, 4) == 0;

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
}

static void act_once(struct actor *actor)
{
	int address = draw(actor, 3) == 0 ? model.last_address[actor->number] : (int)draw(actor, ADDRESSES);
	struct model_block *block = &model.blocks[address];

	if (draw(actor, 50) == 0) {
		model.now_ms += draw(actor, 30);
		ring_writer_send(&actor->writer, RECORD_TIME, &model.now_ms, sizeof(model.now_ms), NULL);
	}
	if (block->pending)
		return;
	if (!block->live) {
		allocate(actor, address);
	} else if (draw(actor, 300) == 0) {
		reallocate(actor, address);
	} else {
		publish(actor, RECORD_FREE, address);
		count_free(actor, address, *block);
		block->live = false;
	}
}

static void *act(void *argument)
{
	struct actor *actor = argument;

	if (!ring_writer_open(&actor->writer))
		abort();
	actor->writer.stamped = true;
	ring_writer_send(&actor->writer, RECORD_THREAD,
	                 &(struct thread_record){ actor->number + 1, actor->writer.index, 0 },
	                 sizeof(struct thread_record), NULL);
	for (int step = 0; step < actor->steps; step++) {
		pthread_mutex_lock(&model.lock);
		act_once(actor);
		pthread_mutex_unlock(&model.lock);
	}
	actors_left--;
	return NULL;
}

static buffer record_history(uint64_t seed, int steps, uint64_t max_size)
{
	enum { END_MS = 10000000, FEW_CLASSES = 1000 };
	static struct test_recording test;
	static struct shared_control control;
	struct actor actors[THREADS];
	pthread_t threads[THREADS];

	test_recording_open(&test, 0);
	test.recording.sinks[LEDGER_HEAP].sweep_at = FEW_CLASSES;
	test.recording.full_bytes = 5000;
	model = (struct model){ .lock = PTHREAD_MUTEX_INITIALIZER };
	test.stream.ring_stride = test.welcome.ring_stride = seed % 2 ? RING_MIN_STRIDE : RING_MAX_STRIDE;
	shim = (struct shim_state){ .welcome = test.welcome, .control = &control };
	rings = mmap(NULL, THREADS * test.welcome.ring_stride, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
	             0);
	rings_taken[0] = rings_taken[1] = 0;
	ring_writers_start(rings, test.stream.header);
	actors_left = THREADS;
	for (int i = 0; i < THREADS; i++) {
		actors[i] = (struct actor){
			.number = i, .steps = steps, .random = seed * THREADS + i, .max_size = max_size
		};
		assert_int_equal(pthread_create(&threads[i], NULL, act, &actors[i]), 0);
	}
	for (uint64_t pause = seed; actors_left > 0; usleep((pause = hash_word(pause, 1)) % 2000))
		test_recording_drain(&test, END_MS);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	test_recording_drain(&test, END_MS);
	assert_null(test.stream.corruption);
	return test_recording_finish(&test);
}

static void assert_matches_model(const struct profile *profile)
{
	const struct ledger *heap = &profile->ledgers[LEDGER_HEAP];

	assert_true(catalog_is_complete(&profile->catalog));
	assert_int_equal(profile->catalog.missed_frees, 0);
	assert_int_equal(heap->totals.peak_bytes, model.peak_bytes);
	assert_int_equal(heap->stacks.count, STACKS);
	vec_for(row, &heap->stacks) {
		const struct costs *expected =
			&model.costs[catalog_frame_of(&profile->catalog, row->stack)->offset - FIRST_FRAME];

		assert_memory_equal(row->costs.metric, expected->metric, sizeof(expected->metric));
	}
}

static void random_histories_cost_what_the_model_says(void **state UNUSED)
{
	for (uint64_t seed = 1; seed <= 12; seed++) {
		buffer trace = record_history(seed, seed % 4 == 0 ? 300 : 8000, seed % 3 == 0 ? 4 : 100000);
		struct profile summed, replayed;
		struct xt_error err;

		assert_true(
			profile_load_bytes(&summed, "t", trace.items, trace.count, &(struct load_request){ 0 }, &err));
		assert_true(profile_load_bytes(&replayed, "t", trace.items, trace.count,
		                               &(struct load_request){ .force_replay = true }, &err));
		assert_true(summed.from_summary && !replayed.from_summary);
		assert_matches_model(&summed);
		assert_matches_model(&replayed);
		assert_true(ledgers_are_equal(&summed.ledgers[LEDGER_HEAP], &replayed.ledgers[LEDGER_HEAP]));
		profile_destroy(&summed);
		profile_destroy(&replayed);
		vec_free(&trace);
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
	buffer trace = record_history(4, 60, 4);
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
		cmocka_unit_test(every_cut_and_every_flipped_byte_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
