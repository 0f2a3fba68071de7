/*
 * Builds a seeded random graph of blocks, and prints what a simple model finds lost. The model knows blocks by
 * number and keeps their addresses inverted, so it holds none of them itself.
 * usage: heap_graph SEED [thread|fork]
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCKS = 400, LINKS = 3, ROOTS = 6, CLEARED_BYTES = 256 << 10 };

static struct {
	uintptr_t inverted;
	size_t size;
	int links[LINKS];
	bool is_freed, is_reached;
} model[BLOCKS];

static volatile uintptr_t globals[ROOTS], *mapped;
static __thread volatile uintptr_t thread_locals[ROOTS];
static pthread_key_t key;
static char output[256];

static void reach(int block)
{
	if (block < 0 || model[block].is_reached || model[block].is_freed)
		return;
	model[block].is_reached = true;
	for (int i = 0; i < LINKS; i++)
		reach(model[block].links[i]);
}

/* To its start or into it, and perhaps with a tag in the high or the low bits. */
static uintptr_t pointer_to(int block)
{
	uintptr_t address = ~model[block].inverted;

	switch (rand() % 4) {
	case 0:
		return address + (size_t)rand() % model[block].size;
	case 1:
		return address | (uintptr_t)0xfffa << 48 | 1;
	default:
		return address;
	}
}

static uintptr_t root_to_any(void)
{
	int block = rand() % BLOCKS;

	reach(block);
	return model[block].is_freed ? 0 : pointer_to(block);
}

__attribute__((noinline)) static void make_block(int block)
{
	static const size_t largest[] = { 64, 64, 64, 600, 5000, 300000 };

	model[block].size = LINKS * sizeof(void *) + (size_t)rand() % largest[rand() % 6];
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc) */
	model[block].inverted = ~(uintptr_t)calloc(1, model[block].size);
}

__attribute__((noinline)) static void *build(void *unused)
{
	int sparseness = 2 + rand() % 4;

	for (int block = 0; block < BLOCKS; block++)
		make_block(block);
	for (int block = 0; block < BLOCKS; block++) {
		volatile uintptr_t *words = (uintptr_t *)~model[block].inverted;
		size_t step = model[block].size / sizeof(*words) / LINKS;

		for (int i = 0; i < LINKS; i++) {
			model[block].links[i] = rand() % sparseness == 0 ? rand() % BLOCKS : -1;
			if (model[block].links[i] >= 0)
				words[(i + 1) * step - 1] = pointer_to(model[block].links[i]);
		}
	}
	/* What a freed block pointed to is lost. */
	for (int block = 0; block < BLOCKS; block += 1 + rand() % 20) {
		model[block].is_freed = true;
		free((void *)~model[block].inverted);
	}
	return unused;
}

__attribute__((noinline)) static void set_roots(void)
{
	for (int i = 0; i < ROOTS; i++) {
		globals[i] = root_to_any();
		thread_locals[i] = root_to_any();
		mapped[i] = root_to_any();
	}
	pthread_setspecific(key, (void *)root_to_any());
}

__attribute__((noinline)) static void clear_stack(void)
{
	volatile char bytes[CLEARED_BYTES];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = 0;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 2 ? argv[2] : "";
	size_t bytes = 0, blocks = 0;
	pthread_t thread;

	/* A buffer on the heap could take the place of a freed block, and its end could be the start of another. */
	setvbuf(stdout, output, _IOFBF, sizeof(output));
	srand(atoi(argv[1]));
	pthread_key_create(&key, NULL);
	mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (strcmp(mode, "fork") == 0 && fork() != 0)
		return wait(NULL) < 0;
	if (strcmp(mode, "thread") != 0)
		build(NULL);
	else if (pthread_create(&thread, NULL, build, NULL) == 0)
		pthread_join(thread, NULL);
	set_roots();
	for (int block = 0; block < BLOCKS; block++) {
		blocks += !model[block].is_freed && !model[block].is_reached;
		bytes += !model[block].is_freed && !model[block].is_reached ? model[block].size : 0;
	}
	printf("lost: %zu %zu\n", bytes, blocks);
	clear_stack();
	return 0;
}
