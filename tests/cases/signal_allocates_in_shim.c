// what: A timer's handler that allocates while the shim is running loses neither its own events nor the interrupted one.
// build: cc -O1 -g -fno-builtin -fPIE -pie -Wl,-z,now -o {exe} {src}
// exit: 0
// expect: main;run allocations=100300 leaked=14400
// expect: main;on_timer;handler_block allocations=300 leaked=14400
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#define NOINLINE __attribute__((noinline))
enum { SIGNALS = 300 };

/* The main line uses the pool functions, so that the handler never interrupts glibc's malloc. */
__attribute__((weak)) void xtrack_api_alloc(void *block, size_t size);
__attribute__((weak)) void xtrack_api_free(void *block);

static void *volatile sink;
static volatile sig_atomic_t handled;
static char pool[16];

NOINLINE static void handler_block(void) { sink = malloc(48); }

static void arm(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30}, NULL); }

static void on_timer(int number)
{
    (void)number;
    handler_block();
    if (++handled < SIGNALS)
        arm();
}

NOINLINE static void steady_block(void)
{
    if (xtrack_api_alloc) {
        xtrack_api_alloc(pool, sizeof pool);
        xtrack_api_free(pool);
    }
}

NOINLINE static void run(void)
{
    signal(SIGALRM, on_timer);
    arm();
    for (int i = 0; i < 100000; i++)
        steady_block();
    while (handled < SIGNALS)
        continue;
}

int main(void)
{
    run();
    printf("%d\n", handled);
    return 0;
}
