/* A pool allocator that reports its blocks, a pause and marks. It is valid C99 and C++. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef WITH_HEAPTRACK_API
#include <heaptrack_api.h>
#define xtrack_report_alloc heaptrack_report_alloc
#define xtrack_report_realloc heaptrack_report_realloc
#define xtrack_report_free heaptrack_report_free
#define xtrack_pause()
#define xtrack_resume()
#define xtrack_mark(name)
#else
#include <xtrack.h>
#endif

#define STEP static __attribute__((noinline))

static char *pool_top;
static void *volatile kept;

STEP void *pool_get(size_t size)
{
	void *block = pool_top;

	xtrack_report_alloc(block, size);
	pool_top += size;
	return block;
}

/* Four allocations, of which 30 and 40 bytes stay. The first block starts where the pool does. */
STEP void use_pool(void)
{
	void *first = pool_get(10), *second = pool_get(20);

	kept = pool_get(30);
	xtrack_report_free(first);
	xtrack_report_realloc(second, 40, pool_top);
	kept = first, kept = second;
}

STEP void leak(int count)
{
	while (count-- > 0)
		kept = malloc(1000);
}

STEP void across_pause(void)
{
	void *before = kept = malloc(1), *during;

	xtrack_pause();
	during = kept = malloc(2);
	free(before);
	xtrack_resume();
	free(during);
	kept = NULL;
}

int main(void)
{
	int evaluated = 0;

	errno = EDOM;
	xtrack_mark((evaluated++, "start"));
	printf("evaluated %d, errno %s\n", evaluated, errno == EDOM ? "kept" : "changed");
	pool_top = (char *)malloc(4096);
	use_pool();
	across_pause();
	leak(1);
	xtrack_mark("request");
	leak(2);
	xtrack_mark("request");
	leak(4);
	xtrack_mark("end");
	leak(8);
	return 0;
}
