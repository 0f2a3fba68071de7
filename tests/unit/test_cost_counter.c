/* Cost accounting against a naive model, which keeps every live block and counts them all again at each new peak. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/trace/cost_counter.h"

enum { SEEDS = 150, MAX_EVENTS = 2500, MAX_TICKS = 3000, TICK_MS = 10 };
enum { PROCESSES = 3, THREADS = 6, STACKS = 9, CLASSES = 24 };

struct live_block {
	uint32_t class_id, stack, thread, born_tick;
	int64_t bytes;
};

/* At the end of a tick. */
struct moment {
	int64_t live_bytes[STACKS], allocations[STACKS], temporary[STACKS];
	int64_t highest_bytes;
};

struct run {
	unsigned short random[3];
	struct catalog catalog;
	struct cost_counter counter;
	struct live_block classes[CLASSES]; /* what a block of each is like */
	uint32_t class_count;
	bool ended[PROCESSES];

	VEC(struct live_block) blocks;
	struct costs costs[STACKS][THREADS];
	int64_t peak_bytes, process_peak_bytes[PROCESSES];
	int64_t allocations_by_size[HISTOGRAM_BUCKETS], bytes_by_size[HISTOGRAM_BUCKETS],
		frees_by_age[HISTOGRAM_BUCKETS];
	uint32_t tick, peak_tick;
	struct moment moments[MAX_TICKS];
};

static uint32_t below(struct run *run, size_t limit)
{
	return nrand48(run->random) % limit;
}

static uint32_t process_of(uint32_t thread)
{
	return thread % PROCESSES;
}

static unsigned bits_in(uint64_t value)
{
	return value ? 1 + bits_in(value / 2) : 0;
}

static int64_t live_bytes(const struct run *run, uint32_t process)
{
	int64_t sum = 0;

	vec_for(block, &run->blocks)
		sum += process == NO_PROCESS || process_of(block->thread) == process ? block->bytes : 0;
	return sum;
}

static void note_peaks(struct run *run, uint32_t process)
{
	int64_t total = live_bytes(run, NO_PROCESS);

	run->process_peak_bytes[process] = MAX(run->process_peak_bytes[process], live_bytes(run, process));
	run->moments[run->tick].highest_bytes = MAX(run->moments[run->tick].highest_bytes, total);
	if (total <= run->peak_bytes)
		return;
	run->peak_bytes = total;
	run->peak_tick = run->tick;
	for (int stack = 0; stack < STACKS; stack++)
		for (int thread = 0; thread < THREADS; thread++)
			run->costs[stack][thread].peak_bytes = 0;
	vec_for(block, &run->blocks)
		run->costs[block->stack][block->thread].peak_bytes += block->bytes;
}

static void allocate(struct run *run, uint32_t class_id)
{
	struct live_block block = run->classes[class_id];

	if (run->ended[process_of(block.thread)])
		return;
	cost_counter_allocate(&run->counter, &run->counter.classes.items[class_id]);
	block.born_tick = run->tick;
	vec_push(&run->blocks, block);
	run->costs[block.stack][block.thread].allocations++;
	run->costs[block.stack][block.thread].allocated_bytes += block.bytes;
	run->allocations_by_size[bits_in(block.bytes)]++;
	run->bytes_by_size[bits_in(block.bytes)] += block.bytes;
	run->moments[run->tick].allocations[block.stack]++;
	run->moments[run->tick].live_bytes[block.stack] += block.bytes;
	note_peaks(run, process_of(block.thread));
}

/* In a new slot, or in one with no live block. */
static void define_class(struct run *run, uint32_t thread)
{
	uint32_t id = run->class_count < CLASSES ? run->class_count : below(run, CLASSES);

	vec_for(block, &run->blocks)
		if (block->class_id == id)
			return;
	if (run->ended[process_of(thread)])
		return;
	run->class_count += id == run->class_count;
	run->classes[id] = (struct live_block){ .class_id = id, .stack = below(run, STACKS), .thread = thread };
	run->classes[id].bytes = below(run, 1u << below(run, 20));
	cost_counter_define_class(&run->counter, id, thread, run->classes[id].stack, run->classes[id].bytes, true);
	allocate(run, id);
}

/* Frees a block, or unmaps a part of it. */
static void release(struct run *run, struct live_block *block)
{
	struct allocation_class *counted = &run->counter.classes.items[block->class_id];
	uint32_t age = run->tick - block->born_tick;
	int64_t bytes = below(run, 8) ? block->bytes : block->bytes / 2;
	bool is_whole = bytes == run->classes[block->class_id].bytes, temporary = is_whole && below(run, 3) == 0;

	if (is_whole)
		cost_counter_free(&run->counter, counted, age, temporary);
	else
		cost_counter_release(&run->counter, counted, bytes, bytes == block->bytes, age);
	run->costs[block->stack][block->thread].temporary += temporary;
	run->moments[run->tick].temporary[block->stack] += temporary;
	run->moments[run->tick].live_bytes[block->stack] -= bytes;
	if ((block->bytes -= bytes) == 0) {
		run->frees_by_age[bits_in(age)]++;
		*block = run->blocks.items[--run->blocks.count];
	}
}

static void advance(struct run *run, uint32_t tick)
{
	cost_counter_advance(&run->counter, tick);
	for (; run->tick < tick; run->tick++) {
		run->moments[run->tick + 1] = run->moments[run->tick];
		run->moments[run->tick + 1].highest_bytes = live_bytes(run, NO_PROCESS);
	}
}

/* Process 0 ends last, so the timeline ends with its blocks still live. */
static void end_process(struct run *run, uint32_t process)
{
	cost_counter_end_process(&run->counter, process);
	run->ended[process] = true;
	for (size_t i = run->blocks.count; i-- > 0;) {
		struct live_block *block = &run->blocks.items[i];

		if (process_of(block->thread) != process)
			continue;
		run->costs[block->stack][block->thread].leaked_bytes += block->bytes;
		run->costs[block->stack][block->thread].leaked_allocations++;
		run->moments[run->tick].live_bytes[block->stack] -= process == 0 ? 0 : block->bytes;
		*block = run->blocks.items[--run->blocks.count];
	}
}

static void play(struct run *run)
{
	uint32_t free_percent = 30 + below(run, 25), longest_pause = 1 + below(run, 30);

	define_class(run, 0);
	for (uint32_t events = below(run, MAX_EVENTS); events > 0; events--) {
		uint32_t choice = below(run, 100);

		if (choice < free_percent && run->blocks.count > 0)
			release(run, &run->blocks.items[below(run, run->blocks.count)]);
		else if (choice < 80)
			allocate(run, below(run, run->class_count));
		else if (choice < 92)
			define_class(run, below(run, THREADS));
		else if (below(run, 100) == 0)
			end_process(run, 1 + below(run, PROCESSES - 1));
		else if ((choice = run->tick + below(run, longest_pause)) < MAX_TICKS)
			advance(run, choice);
	}
	for (uint32_t process = PROCESSES; process-- > 0;)
		end_process(run, process);
}

#define assert_same(a, b) assert_memory_equal(&(a), &(b), sizeof(a))

static void check_costs(const struct run *run, const struct ledger *ledger)
{
	struct costs totals = { 0 }, stacks[STACKS] = { 0 }, threads[THREADS] = { 0 }, processes[PROCESSES] = { 0 };
	size_t row = 0;

	for (int stack = 0; stack < STACKS; stack++) {
		for (int thread = 0; thread < THREADS; thread++) {
			struct costs *sums[] = { &totals, &stacks[stack], &threads[thread],
				                 &processes[process_of(thread)] };

			for (size_t i = 0; i < LENGTH(sums); i++)
				costs_add(sums[i], &run->costs[stack][thread], 1);
		}
		if (stacks[stack].allocations > 0) {
			assert_true(row < ledger->stacks.count);
			assert_int_equal(ledger->stacks.items[row].stack, stack);
			assert_same(ledger->stacks.items[row].costs, stacks[stack]);
			row++;
		}
	}
	for (int process = 0; process < PROCESSES; process++)
		processes[process].peak_bytes = run->process_peak_bytes[process];
	assert_int_equal(ledger->stacks.count, row);
	assert_same(ledger->totals, totals);
	assert_int_equal(ledger->totals.peak_bytes, run->peak_bytes);
	assert_int_equal(ledger->peak_at_ms, run->peak_tick * TICK_MS);
	assert_memory_equal(ledger->threads.items, threads, sizeof(threads));
	assert_memory_equal(ledger->processes.items, processes, sizeof(processes));
	assert_same(ledger->allocations_by_size, run->allocations_by_size);
	assert_same(ledger->bytes_by_size, run->bytes_by_size);
	assert_same(ledger->frees_by_age, run->frees_by_age);
}

static void check_leaks(const struct run *run, const struct ledger *ledger)
{
	struct costs leaked[STACKS][THREADS] = { 0 };

	vec_for(leak, &ledger->leaks) {
		leaked[leak->stack][leak->thread].leaked_bytes += leak->bytes;
		leaked[leak->stack][leak->thread].leaked_allocations += leak->allocations;
	}
	for (int stack = 0; stack < STACKS; stack++) {
		for (int thread = 0; thread < THREADS; thread++) {
			assert_int_equal(leaked[stack][thread].leaked_bytes, run->costs[stack][thread].leaked_bytes);
			assert_int_equal(leaked[stack][thread].leaked_allocations,
			                 run->costs[stack][thread].leaked_allocations);
		}
	}
}

static int64_t sum_of(const int64_t by_stack[STACKS])
{
	int64_t sum = 0;

	for (int stack = 0; stack < STACKS; stack++)
		sum += by_stack[stack];
	return sum;
}

static void check_timeline(const struct run *run, const struct ledger *ledger, bool detailed)
{
	size_t max_points = detailed ? TIMELINE_DETAILED_POINTS : TIMELINE_POINTS;
	struct moment so_far = { 0 };
	uint32_t tick = 0;

	assert_true(ledger->timeline.count <= max_points &&
	            ledger->timeline.count >= MIN(run->tick + 1, max_points / 2));
	assert_int_equal(vec_last(&ledger->timeline)->time_ms, (run->tick + 1) * TICK_MS);
	vec_for(point, &ledger->timeline) {
		const struct moment *expected = &run->moments[point->time_ms / TICK_MS - 1];
		int64_t highest_bytes = 0;

		for (; tick < point->time_ms / TICK_MS; tick++)
			highest_bytes = MAX(highest_bytes, run->moments[tick].highest_bytes);
		vec_for(change, &point->changes) {
			assert_true(change == point->changes.items || change[-1].stack < change->stack);
			so_far.live_bytes[change->stack] += change->live_bytes;
			so_far.allocations[change->stack] += change->allocations;
			so_far.temporary[change->stack] += change->temporary;
		}
		assert_int_equal(point->highest_bytes, highest_bytes);
		assert_int_equal(point->live_bytes, sum_of(expected->live_bytes));
		assert_int_equal(point->allocations, sum_of(expected->allocations));
		assert_int_equal(point->temporary, sum_of(expected->temporary));
		assert_same(so_far.live_bytes, expected->live_bytes);
		if (detailed) {
			assert_same(so_far.allocations, expected->allocations);
			assert_same(so_far.temporary, expected->temporary);
		}
	}
}

static void random_events_cost_what_the_model_says(UNUSED void **state)
{
	for (int seed = 0; seed < SEEDS; seed++) {
		struct run *run = xcalloc(1, sizeof(*run));
		bool detailed = seed % 2;
		struct ledger ledger;

		run->random[2] = seed;
		catalog_init(&run->catalog);
		vec_extend(&run->catalog.stacks, STACKS);
		run->catalog.tick_ms = TICK_MS;
		vec_extend(&run->catalog.processes, PROCESSES);
		for (uint32_t thread = 0; thread < THREADS; thread++)
			vec_push(&run->catalog.threads, (struct thread){ .process = process_of(thread) });
		cost_counter_init(&run->counter, &run->catalog, 0, detailed);
		play(run);
		cost_counter_finish(&run->counter, &ledger);

		check_costs(run, &ledger);
		check_leaks(run, &ledger);
		check_timeline(run, &ledger, detailed);

		ledger_destroy(&ledger);
		catalog_destroy(&run->catalog);
		vec_free(&run->blocks);
		free(run);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(random_events_cost_what_the_model_says) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
