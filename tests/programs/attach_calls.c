/* After the input, makes calls whose numbers are known. Each must be seen once, however it reaches the allocator. */
#include "attach_common.h"

#include <malloc.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SITE static __attribute__((noinline)) void

enum { COUNT = 100 };

static struct {
	void *(*allocate)(size_t);
	void *(*resize)(void *, size_t);
	void (*release)(void *);
	int (*unmap)(void *, size_t);
} volatile stored;

SITE through_stored_pointers(void)
{
	for (int i = 0; i < COUNT; i++)
		stored.release(stored.resize(stored.allocate(100), 5000));
	CHECK(stored.release == free);
}

static int compare_addresses(const void *a, const void *b)
{
	return (a > b) - (a < b);
}

/* Here it is libc that calls through the pointer. */
SITE freed_by_libc(void)
{
	void *tree = NULL;

	for (int i = 0; i < COUNT; i++)
		CHECK(tsearch(malloc(30), &tree, compare_addresses) != NULL);
	tdestroy(tree, stored.release);
}

/* Inside an allocator, each of these may go on to another hooked function. */
SITE nested_in_the_allocator(void)
{
	for (int i = 0; i < COUNT; i++) {
		void *block = NULL;

		CHECK(posix_memalign(&block, 16, 1000) == 0);
		free(block);
		free(kept = calloc(10, 100));
		free(kept = memalign(8, 1000));
		free(kept = reallocarray(NULL, 10, 100));
		free(kept = stored.resize(NULL, 1000));
	}
}

SITE mapping(void)
{
	for (int i = 0; i < COUNT; i++)
		CHECK(stored.unmap(mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8192) == 0);
	free(kept = malloc(64 << 20));
}

static void *on_short_thread(void *unused)
{
	free(kept = malloc(10));
	return unused;
}

SITE in_child(void)
{
	kept = malloc(123);
	exit(0);
}

static void counting(void)
{
	int status;

	stored.allocate = malloc;
	stored.resize = realloc;
	stored.release = free;
	stored.unmap = munmap;
	wait_for_input();
	through_stored_pointers();
	freed_by_libc();
	nested_in_the_allocator();
	mapping();
	/* They all get the same stack, and so the same thread pointer. */
	for (int i = 0; i < 10; i++) {
		pthread_t thread;

		CHECK(pthread_create(&thread, NULL, on_short_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
	}
	if (fork() == 0)
		in_child();
	CHECK(wait(&status) > 0 && status == 0);
}

SITE resizing_nothing(void)
{
	for (int i = 0; i < 200000; i++)
		free(kept = stored.resize(NULL, 100));
}

static void sampling(void)
{
	stored.resize = realloc;
	wait_for_input();
	resizing_nothing();
}

int main(int argc __attribute__((unused)), char **argv)
{
	run_mode((const struct mode[]){ MODE(counting), MODE(sampling), { 0 } }, argv[1]);
	return 0;
}
