// what: A library's own reallocarray, free_sized, calloc and posix_memalign are still called, and what they get from malloc counts once.
// build: cc -O1 -g -fno-builtin -fPIC -shared -DLIBRARY -o {dir}/libcompat.so {src}
// build: cc -O1 -g -fno-builtin -o {exe} {src} {dir}/libcompat.so
// exit: 0
// expect: main;grow allocations=2 leaked=0
// expect: main;zeroed allocations=1 leaked=300
// expect: main;aligned allocations=1 leaked=640
// expect: main;paged allocations=1 leaked=4096
#define _GNU_SOURCE
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void free_sized(void *block, size_t size);
extern int calls;

#ifdef LIBRARY
int calls;

void *reallocarray(void *old, size_t count, size_t size) { return calls++, realloc(old, count * size); }
void free_sized(void *block, size_t size) { calls += size > 0, free(block); }
void *calloc(size_t count, size_t size) { return calls++, memset(malloc(count * size), 0, count * size); }

int posix_memalign(void **block, size_t alignment, size_t size)
{
    calls++;
    *block = memalign(alignment, size);
    return 0;
}

/* Nothing can be read before this block. */
void *valloc(size_t size)
{
    char *pages = mmap(NULL, size + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    mprotect(pages + 4096, size, PROT_READ | PROT_WRITE);
    return pages + 4096;
}
#else
#define NOINLINE __attribute__((noinline))

static void *volatile sink;

NOINLINE static void grow(void) { free_sized(reallocarray(malloc(10), 20, 10), 200); }
NOINLINE static void zeroed(void) { sink = calloc(3, 100); }
NOINLINE static void aligned(void) { posix_memalign((void **)&sink, 64, 640); sink = NULL; }
NOINLINE static void paged(void) { sink = valloc(4096); }

int main(void)
{
    calls = 0;
    grow();
    zeroed();
    aligned();
    paged();
    printf("%d\n", calls);
    return 0;
}
#endif
