// what: In a non-PIE program that takes malloc's address, that address is its own PLT entry, which is not an allocator.
// build: cc -O1 -g -fno-builtin -fno-pie -no-pie -o {exe} {src}
// exit: 0
// expect: main;direct_block allocations=10 leaked=100
// expect: main;indirect_block allocations=20 leaked=0
// expect: main;libc_block allocations=1 leaked=5
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;
static void *(*volatile allocate)(size_t);
static void (*volatile release)(void *);

NOINLINE static void direct_block(void) { sink = malloc(10); }
NOINLINE static void indirect_block(void) { sink = allocate(20); }
NOINLINE static void libc_block(void) { sink = strdup("four"); }

int main(void)
{
    allocate = malloc;
    release = free;
    for (int i = 0; i < 20; i++) {
        if (i < 10)
            direct_block();
        indirect_block();
        release(sink);
    }
    libc_block();
    puts(sink);
    return 0;
}
