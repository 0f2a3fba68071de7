/*
 * Allocates at ever new stacks, on threads and in children that come and go, and prints what a simple model counts.
 * usage: busy_service SECONDS [alone]. With FEW_STACKS set, its stacks recur.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "xtrack.h"

#define CALLED __attribute__((noinline, noclone))

enum { SLOTS = 500, STACK_BITS = 20, FEW_STACK_BITS = 6, CHILD_BYTES = 777, PAGE = 4096, FIRST_BYTES = 123456 };

static struct {
	void *block;
	size_t size;
} slots[SLOTS];
static uint64_t allocations, live, peak, after_mark, children, random_state = 88172645463325252;
static void *volatile sink;

static uint64_t next_random(void)
{
	random_state ^= random_state << 13;
	random_state ^= random_state >> 7;
	return random_state ^= random_state << 17;
}

CALLED static void replace(void)
{
	size_t index = next_random() % SLOTS, size = 1 + next_random() % 300;

	if (next_random() % 2) {
		free(slots[index].block);
		slots[index].block = malloc(size);
	} else {
		slots[index].block = realloc(slots[index].block, size);
	}
	live += size - slots[index].size;
	peak = live > peak ? live : peak;
	slots[index].size = size;
	allocations++;
}

CALLED static void descend(uint64_t path, int left)
{
	if (left == 0) {
		replace();
	} else if (path % 2) {
		descend(path / 2, left - 1);
		__asm__ volatile("nop");
	} else {
		descend(path / 2, left - 1);
	}
	__asm__ volatile("");
}

static void *work(void *unused)
{
	for (int i = 0; i < 20; i++)
		descend(next_random(), getenv("FEW_STACKS") ? FEW_STACK_BITS : STACK_BITS);
	return unused;
}

CALLED static void child_leaks(void)
{
	sink = malloc(CHILD_BYTES);
	_exit(0);
}

CALLED static void first_leak(void)
{
	sink = malloc(FIRST_BYTES);
	sink = mmap(NULL, 10 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(sink, 3 * PAGE);
}

CALLED static void steady_leak(void)
{
	sink = malloc(1000);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	double seconds = strtod(argv[1], NULL), start = now();
	uint64_t turns = 0;

	first_leak();
	for (; now() < start + seconds; usleep(1000), turns++) {
		pthread_t thread;

		if (!after_mark && now() > start + seconds / 2) {
			xtrack_mark("half");
			after_mark = allocations;
		}
		work(NULL);
		if (argc > 2)
			continue;
		steady_leak();
		if (pthread_create(&thread, NULL, work, NULL) == 0)
			pthread_join(thread, NULL);
		if (turns % 10 == 0 && ++children && fork() == 0)
			child_leaks();
		while (wait(NULL) > 0)
			continue;
	}
	printf("{\"allocations\": %lu, \"live\": %lu, \"peak\": %lu, \"after_mark\": %lu, \"children\": %lu, "
	       "\"turns\": %lu}\n",
	       allocations, live, peak, allocations - after_mark, children, turns);
	return 0;
}
