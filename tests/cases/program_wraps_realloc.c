// what: A program that puts a header on each block gets reallocarray and free_sized sent to its own realloc and free.
// build: cc -O1 -g -fno-builtin -o {exe} {src} -ldl
// exit: 0
// expect: main;grow;realloc allocations=2 leaked=0
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))
enum { HEADER = 32 };

/* glibc has these from 2.43, and the shim always. */
__attribute__((weak)) void free_sized(void *block, size_t size);
__attribute__((weak)) void free_aligned_sized(void *block, size_t alignment, size_t size);

static void *(*next_realloc)(void *old, size_t size);
static void (*next_free)(void *block);
static char *own_block;
static int calls;

NOINLINE void *realloc(void *old, size_t size)
{
    if (old != own_block)
        return next_realloc(old, size);
    calls++;
    return own_block = (char *)next_realloc(old ? own_block - HEADER : NULL, size + HEADER) + HEADER;
}

NOINLINE void free(void *block)
{
    if (block && block == own_block) {
        calls++;
        block = own_block - HEADER;
        own_block = NULL;
    }
    if (next_free)
        next_free(block);
}

NOINLINE static void grow(void)
{
    char *text = reallocarray(strcpy(reallocarray(NULL, 1, 8), "kept"), 100, 8);

    puts(text);
    free_sized ? free_sized(text, 800) : free(text);
}

NOINLINE static void aligned(void)
{
    void *block = realloc(NULL, 16);

    free_aligned_sized ? free_aligned_sized(block, 16, 16) : free(block);
}

int main(void)
{
    next_realloc = dlsym(RTLD_NEXT, "realloc");
    next_free = dlsym(RTLD_NEXT, "free");
    grow();
    aligned();
    printf("%d\n", calls);
    return 0;
}
