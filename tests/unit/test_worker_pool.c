/* The pool runs each task once, and the recorder asks it for as many threads as its load calls for. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "common/base/worker_pool.h"
#include "recorder/tally/thread_count.h"

enum { MAX_TASKS = 100, MS = 1000000 };

static void count_run(void *context, size_t index)
{
	((int *)context)[index]++;
}

static void each_task_runs_once(void **state UNUSED)
{
	struct worker_pool pool = { 0 };

	for (uint64_t round = 0; round < 2000; round++) {
		size_t count = (hash_word(1, round) >> 8) % MAX_TASKS;
		int runs[MAX_TASKS] = { 0 };

		worker_pool_run(&pool, 1 + (hash_word(2, round) >> 8) % 8, count_run, runs, count);
		for (size_t task = 0; task < MAX_TASKS; task++)
			assert_int_equal(runs[task], task < count);
	}
	assert_int_equal(pool.threads.count, 8);
	worker_pool_destroy(&pool);
}

/* A second of rounds every 10 ms, of which one thread would need `work_ms` each. Returns the threads at its end. */
static unsigned run_load(struct thread_count *count, uint64_t *now_ns, uint64_t work_ms)
{
	for (int round = 0; round < 100; round++) {
		uint64_t busy_ns = work_ms * MS / count->now;

		thread_count_update(count, *now_ns, *now_ns + busy_ns);
		*now_ns += MAX(busy_ns, 10 * MS);
	}
	return count->now;
}

static void threads_follow_the_load(void **state UNUSED)
{
	struct thread_count many = thread_count_make(0, 64), few = thread_count_make(0, 2);
	struct thread_count fixed = thread_count_make(3, 2);
	uint64_t now_ns = 1;

	assert_int_equal(run_load(&many, &now_ns, 5), 1);
	assert_int_equal(run_load(&many, &now_ns, 40), 8);
	assert_int_equal(run_load(&many, &now_ns, 10000), 32);
	assert_int_equal(run_load(&many, &now_ns, 1), 1);
	assert_int_equal(run_load(&few, &now_ns, 40), 1);
	assert_int_equal(run_load(&fixed, &now_ns, 1), 3);
	assert_int_equal(run_load(&fixed, &now_ns, 1000), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_task_runs_once),
		cmocka_unit_test(threads_follow_the_load),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
