// what: Callers are found beyond code that has only frame pointers, and beyond frames of any size or alignment.
// build: cc -O1 -g -fno-builtin -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer -DBARE -c -o {dir}/bare.o {src}
// build: cc -O1 -g -fno-builtin -fno-omit-frame-pointer -o {exe} {src} {dir}/bare.o
// needs: cached-unwinder
// exit: 0
// expect: main;first;with_locals;bare;with_locals;block allocations=3000 leaked=0
// expect: main;second;with_locals;bare;with_locals;block allocations=3000 leaked=0
// expect: main;huge;variable;aligned;block allocations=3000 leaked=0
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;

#ifdef BARE
void bare(void (*function)(int))
{
    char room[200];

    sink = room;
    function(0);
    sink = NULL;
}
#else
void bare(void (*function)(int));

NOINLINE static void block(void)
{
    free(sink = malloc(10));
    sink = NULL;
}

NOINLINE static void with_locals(int is_outer)
{
    char room[700];

    sink = room;
    if (is_outer)
        bare(with_locals);
    else
        block();
    sink = NULL;
}

NOINLINE static void first(void)
{
    with_locals(1);
    sink = NULL;
}
NOINLINE static void second(void)
{
    with_locals(1);
    sink = &first;
}
NOINLINE static void aligned(void)
{
    _Alignas(256) char room[64];
    sink = room;
    block();
    sink = NULL;
}
NOINLINE static void variable(int size)
{
    char room[size];
    sink = room;
    aligned();
    sink = NULL;
}
NOINLINE static void huge(int size)
{
    char room[700000];
    sink = room;
    variable(size);
    sink = NULL;
}

int main(void)
{
    for (int i = 0; i < 3000; i++) {
        first();
        second();
        huge(1 + i % 100);
    }
    return 0;
}
#endif
