/* Each argument is a step that makes resident memory of a known kind and size. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define STEP __attribute__((noinline))

enum { BLOCKS = 100000 };

char *blocks[BLOCKS], table[12 * MIB];
void *volatile kept;

static void *touched(void *block, size_t size)
{
	if (!block || block == MAP_FAILED)
		abort();
	memset(block, 1, size);
	__asm__ volatile("" : : "r"(block) : "memory"); /* or the compiler drops the writes */
	return kept = block;
}

static void fill(int count, size_t size)
{
	for (int i = 0; i < count; i++)
		blocks[i] = touched(malloc(size), size);
}

static void drop(int count)
{
	for (int i = 0; i < count; i++)
		free(blocks[i]);
}

STEP void keep_last(size_t size)
{
	touched(malloc(size), size);
}

/* Neighbours that the kernel merges: 8 MiB of a block, 6 MiB of a mapping, and nothing of another block. */
static void neighbours(void)
{
	touched(malloc(16 * MIB), 8 * MIB);
	touched(mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 6 * MIB);
	kept = malloc(64 * MIB);
}

static void sparse(void)
{
	size_t size = (size_t)1 << 36;
	char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	touched(start == MAP_FAILED ? NULL : start + size - MIB, MIB);
}

static void static_data(void)
{
	touched(table, sizeof(table));
}

static void on_thread(void *(*work)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, work, NULL) != 0 || pthread_join(thread, NULL) != 0)
		abort();
}

static void stack(void)
{
	char deep[3 * MIB];

	touched(deep, sizeof(deep));
	kept = NULL;
}

/* It never allocates, so only its guard tells that this is a stack. */
static void *touch_stack_and_stay(void *barrier)
{
	stack();
	pthread_barrier_wait(barrier);
	for (;;)
		pause();
	return NULL;
}

static void silent_threads(void)
{
	static pthread_barrier_t barrier;
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 8 * (size_t)MIB);
	pthread_barrier_init(&barrier, NULL, 3);
	for (int i = 0; i < 2; i++)
		pthread_create(&thread, &attributes, touch_stack_and_stay, &barrier);
	pthread_barrier_wait(&barrier);
}

static void *fill_two_heaps(void *unused)
{
	fill(BLOCKS, 1000);
	keep_last(1000);
	drop(BLOCKS);
	return unused;
}

static void long_arena(void)
{
	on_thread(fill_two_heaps);
}

/* One block in 16 survives, so that every page is in use. */
static void scattered(void)
{
	fill(BLOCKS, 200);
	for (int i = 0; i < BLOCKS; i++)
		if (i % 16 != 0)
			free(blocks[i]);
}

/* The first free raises glibc's threshold, so that the later buffers come from the heap. */
static void raised_threshold(void)
{
	free(touched(malloc(4 * MIB), 1));
	for (int i = 0; i < 40; i++) {
		blocks[i] = touched(malloc(MIB), MIB);
		keep_last(5000);
	}
	drop(40);
}

static void burst(void)
{
	fill(50, MIB);
	usleep(500 * 1000);
	drop(50);
}

static void trim(void)
{
	malloc_trim(0);
}

static void in_child(void)
{
	if (fork() != 0)
		exit(wait(NULL) < 0);
}

static void wait_for_input(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

static void print_rss(void)
{
	char line[256];
	FILE *status = fopen("/proc/self/status", "r");

	while (fgets(line, sizeof(line), status))
		if (strncmp(line, "VmRSS:", strlen("VmRSS:")) == 0)
			fputs(line, stderr);
	fclose(status);
}

/* Unseen by xtrack, and with the heap's own flags, so that the two merge. Now and then the place is taken. */
static char *map_below_own_heap(size_t size)
{
	size_t wanted = ((size_t)touched(malloc(100), 100) & -(64 * MIB)) - size;
	long flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

	if ((size_t)syscall(SYS_mmap, wanted, size, PROT_READ | PROT_WRITE, flags, -1L, 0L) != wanted) {
		fputs("the place is taken\n", stderr);
		exit(0);
	}
	return (char *)wanted;
}

static void *map_page_below(void *unused)
{
	map_below_own_heap(getpagesize());
	return unused;
}

/* As glibc 2.42 makes them, with a guard marker inside the mapping. */
static void *map_stacks_below(void *unused)
{
	enum { GUARD_INSTALL = 102, STACKS = 3 };
	char *start = touched(map_below_own_heap(STACKS * (2 * MIB)), STACKS * (2 * MIB));

	for (int i = 0; i < STACKS; i++)
		if (madvise(start + i * (2 * MIB), getpagesize(), GUARD_INSTALL) != 0)
			fputs("no guard markers\n", stderr);
	return unused;
}

static void merged_heap(void)
{
	on_thread(map_page_below);
}

static void merged_stacks(void)
{
	on_thread(map_stacks_below);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} steps[] = {
		{ "neighbours", neighbours },
		{ "sparse", sparse },
		{ "static", static_data },
		{ "stack", stack },
		{ "silent-threads", silent_threads },
		{ "long-arena", long_arena },
		{ "merged-heap", merged_heap },
		{ "merged-stacks", merged_stacks },
		{ "scattered", scattered },
		{ "raised-threshold", raised_threshold },
		{ "burst", burst },
		{ "trim", trim },
		{ "fork", in_child },
		{ "wait", wait_for_input },
	};

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (int i = 1; i < argc; i++)
		for (size_t step = 0; step < sizeof(steps) / sizeof(*steps); step++)
			if (strcmp(argv[i], steps[step].name) == 0)
				steps[step].run();
	print_rss();
	return 0;
}
