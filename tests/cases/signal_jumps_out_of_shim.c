// what: After a timer's handler has jumped out of the shim, at any instruction, later events are all recorded.
// build: cc -O1 -g -fno-builtin -fPIE -pie -o {exe} {src}
// exit: 0
// expect: main;after_block allocations=500 leaked=28000
// expect: main;far_below;deep_block allocations=500 leaked=0
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#define NOINLINE __attribute__((noinline))

/* The interrupted loop uses the pool functions, so that no jump leaves glibc's malloc midway. */
__attribute__((weak)) void xtrack_api_alloc(void *block, size_t size);
__attribute__((weak)) void xtrack_api_free(void *block);

static void *volatile sink;
static sigjmp_buf landing;
static char pool[16];

NOINLINE static void after_block(void) { sink = malloc(56); }
NOINLINE static void deep_block(void) { free(malloc(88)); }

/* Leaves the abandoned frames as they were, and allocates below them, as a handler would. */
NOINLINE static void far_below(void)
{
    char untouched[16384];
    sink = untouched;
    deep_block();
    sink = NULL;
}

static void on_timer(int number) { siglongjmp(landing, number); }

NOINLINE static void spin(int depth)
{
    if (depth > 0) {
        spin(depth - 1);
    } else if (xtrack_api_alloc) {
        xtrack_api_alloc(pool, sizeof pool);
        xtrack_api_free(pool);
    }
    sink = NULL;
}

int main(void)
{
    static volatile int jumps;

    signal(SIGALRM, on_timer);
    for (; jumps < 500; jumps++) {
        if (sigsetjmp(landing, 1) == 0) {
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + jumps % 50}, NULL);
            for (unsigned turn = 0;; turn++)
                spin(turn % 7);
        }
        far_below();
        after_block();
    }
    printf("%d\n", jumps);
    return 0;
}
