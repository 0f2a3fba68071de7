/* Known costs, one function each, for comparing estimates with. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP static __attribute__((noinline)) void

enum { BLOCKS = 100000, THREADS = 4 };

static void *volatile blocks[BLOCKS], *volatile kept;

STEP keep_small(void)
{
	for (int i = 0; i < BLOCKS; i++)
		kept = malloc(100);
}

STEP keep_huge(void)
{
	kept = calloc(1, 10000000);
}

STEP before_resize(void)
{
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = malloc(50);
}

STEP resize(void)
{
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = realloc(blocks[i], 200);
}

STEP for_other_threads(void)
{
	for (int i = 0; i < BLOCKS; i++)
		blocks[i] = aligned_alloc(64, 128);
}

static void *in_thread(void *first)
{
	for (void **block = first; block < (void **)first + BLOCKS / THREADS; block++) {
		free(*block);
		*block = malloc(80);
	}
	return NULL;
}

/* What it frees is its parent's, and stays live there. */
STEP in_child(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		free(blocks[i]);
		kept = malloc(60);
	}
}

int main(void)
{
	pthread_t threads[THREADS];

	keep_small();
	keep_huge();
	before_resize();
	resize();
	for_other_threads();
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, in_thread, (void *)&blocks[i * (BLOCKS / THREADS)]);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	if (fork() == 0)
		in_child();
	else
		wait(NULL);
	return 0;
}
