// what: Code without unwind tables is counted exactly and named, whatever it keeps in the frame pointer's register.
// build: cc -O1 -fno-builtin -fno-asynchronous-unwind-tables -fno-unwind-tables -fomit-frame-pointer -DBARE -c -o {dir}/bare.o {src}
// build: cc -O1 -g -fno-builtin -o {exe} {src} {dir}/bare.o
// exit: 0
// expect: bare_block allocations=600 leaked=6000
// expect: bare_caller;called_back allocations=6 leaked=120
// expect: main;ordinary_block allocations=6 leaked=180
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;

#ifdef BARE
/* The arguments live across the calls, so they fill the callee-saved registers. */
uintptr_t bare_block(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    for (int i = 0; i < 100; i++) {
        sink = malloc(10);
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d));
    }
    return a + b + c + d;
}

void bare_caller(void (*function)(void)) { function(); sink = NULL; }
#else
uintptr_t bare_block(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d);
void bare_caller(void (*function)(void));

NOINLINE static void called_back(void) { sink = malloc(20); }
NOINLINE static void ordinary_block(void) { sink = malloc(30); }

int main(void)
{
    uintptr_t loop[2] = {(uintptr_t)loop, (uintptr_t)main};
    uintptr_t junk[] = {0, 1, UINTPTR_MAX - 7, (uintptr_t)loop, (uintptr_t)loop + 3, (uintptr_t)loop + (1 << 24)};

    for (int i = 0; i < 6; i++) {
        bare_block(junk[i], junk[i], junk[i], junk[i]);
        bare_caller(called_back);
        ordinary_block();
    }
    puts("done");
    return 0;
}
#endif
