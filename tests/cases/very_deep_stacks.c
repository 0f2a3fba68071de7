// what: Stacks of 1,024 and 2,000 frames are kept whole. A deeper one than 2,048 keeps its innermost frames and its costs.
// build: cc -O1 -g -fno-builtin -o {exe} {src} -lpthread
// exit: 0
// expect: main;dive_1024;descend;bottom_block allocations=3 leaked=300
// expect: main;dive_2000;descend;bottom_block allocations=3 leaked=300
// expect: dive_5000 allocations=0
// expect: descend;bottom_block allocations=29 leaked=2900
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;
static volatile int returns;

NOINLINE static void bottom_block(void) { sink = malloc(100); }

NOINLINE static void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        bottom_block();
    returns++;
}

NOINLINE static void dive_1024(void) { descend(1024); returns++; }
NOINLINE static void dive_2000(void) { descend(2000); returns += 2; }
NOINLINE static void dive_5000(void) { descend(5000); returns += 3; }

int main(void)
{
    for (int i = 0; i < 3; i++) {
        dive_1024();
        dive_5000();
        dive_2000();
    }
    /* Across the limit, one frame at a time. */
    for (int depth = 2035; depth < 2055; depth++)
        descend(depth);
    printf("%d\n", returns);
    return 0;
}
