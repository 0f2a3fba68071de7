/*
 * Threads that allocate as fast as they can and free each other's blocks. Midway, one holds 50 MB for an instant.
 * SIGUSR1 makes one stand still for a while.
 * usage: busy_threads THREADS STEPS_OF_EACH [PROCESSES]
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { SLOTS = 512, MAX_THREADS = 64, SPIKE_BYTES = 50000000, PILED_BLOCKS = 50 };

static void *_Atomic slots[SLOTS];
static void *volatile sink;
static long steps;

NOINLINE static void hand_over(long step)
{
	free(atomic_exchange(&slots[step * 7 % SLOTS], malloc(24 + step % 4 * 8)));
}

NOINLINE static void use_briefly(void)
{
	void *volatile block = malloc(100);

	free(block);
}

NOINLINE static void pile_up(void)
{
	void *volatile blocks[PILED_BLOCKS];

	for (int i = 0; i < PILED_BLOCKS; i++)
		blocks[i] = malloc(1000);
	for (int i = 0; i < PILED_BLOCKS; i++)
		free(blocks[PILED_BLOCKS - 1 - i]);
}

NOINLINE static void spike(void)
{
	void *volatile block = malloc(SPIKE_BYTES);

	free(block);
}

NOINLINE static void lose(void)
{
	for (int i = 0; i < 10; i++)
		sink = malloc(777);
	sink = NULL;
}

static void *work(void *is_first)
{
	for (long step = 0; step < steps; step++) {
		hand_over(step);
		use_briefly();
		if (is_first && step == steps / 2)
			spike();
		if (is_first && step == steps / 3)
			lose();
		if (is_first && step % 1000 == 0)
			pile_up();
	}
	return NULL;
}

static void stand_still(int number)
{
	(void)number;
	poll(NULL, 0, 150);
}

int main(int count, char **arguments)
{
	pthread_t threads[MAX_THREADS];
	long thread_count = count > 2 ? strtol(arguments[1], NULL, 10) : 0;

	if (thread_count < 1 || thread_count > MAX_THREADS)
		return 2;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = stand_still }, NULL);
	steps = strtol(arguments[2], NULL, 10);
	for (long left = count > 3 ? strtol(arguments[3], NULL, 10) : 1; left > 1 && fork() != 0; left--)
		continue;
	for (long i = 1; i < thread_count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	work(threads);
	for (long i = 1; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	for (int slot = 0; slot < SLOTS; slot++)
		free(slots[slot]);
	while (wait(NULL) > 0)
		continue;
	return 0;
}
