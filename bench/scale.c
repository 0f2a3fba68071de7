/*
 * Loads for the recorder.
 * usage: scale churn ALLOCATIONS THREADS    each thread keeps 1,000 blocks of varied sizes, and replaces them in turn
 *        scale pass ALLOCATIONS THREADS     the same in slots that all share, so most blocks are freed by another
 * thread scale hold BLOCKS                  all blocks are live at once
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT = 1000, SIZES = 64, MAX_THREADS = 256 };

static long per_thread;

static void *churn(void *unused)
{
	void *volatile kept[KEPT] = { 0 };
	unsigned random = 1;

	for (long i = 0; i < per_thread; i++) {
		random = random * 1103515245 + 12345;
		free(kept[i % KEPT]);
		kept[i % KEPT] = malloc(16 + (random >> 16) % SIZES * 8);
	}
	for (int i = 0; i < KEPT; i++)
		free(kept[i]);
	return unused;
}

static void *pass(void *unused)
{
	static void *_Atomic slots[KEPT * MAX_THREADS / 4];
	unsigned random = (size_t)&random >> 12;

	for (long i = 0; i < per_thread; i++) {
		random = random * 1103515245 + 12345;
		free(atomic_exchange(&slots[(random >> 8) % (sizeof(slots) / sizeof(*slots))],
		                     malloc(16 + (random >> 26) % SIZES * 8)));
	}
	return unused;
}

static void hold(long count)
{
	void *volatile *newest = NULL;

	for (long i = 0; i < count; i++) {
		void *volatile *block = malloc(24);

		*block = (void *)newest;
		newest = block;
	}
	while (newest) {
		void *volatile *next = *newest;

		free((void *)newest);
		newest = next;
	}
}

int main(int count, char **arguments)
{
	pthread_t threads[MAX_THREADS];
	long amount = count > 2 ? strtol(arguments[2], NULL, 10) : 0;
	long thread_count = count > 3 ? strtol(arguments[3], NULL, 10) : 1;

	if (amount <= 0 || thread_count < 1 || thread_count > MAX_THREADS)
		return 2;
	if (strcmp(arguments[1], "hold") == 0) {
		hold(amount);
		return 0;
	}

	void *(*run)(void *) = strcmp(arguments[1], "pass") == 0 ? pass : churn;

	per_thread = amount / thread_count;
	for (long i = 1; i < thread_count; i++)
		pthread_create(&threads[i], NULL, run, NULL);
	run(NULL);
	for (long i = 1; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
