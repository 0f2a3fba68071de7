// what: A child that a handler forks while the shim is running can return from that handler and carry on.
// build: cc -O1 -g -fno-builtin -fPIE -pie -o {exe} {src}
// exit: 0
// expect: main;child_block allocations=40 leaked=400
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
#define _Fork fork
#endif

#define NOINLINE __attribute__((noinline))

/* The interrupted loop uses the pool functions, so that no fork finds glibc's malloc midway. */
__attribute__((weak)) void xtrack_api_alloc(void *block, size_t size);
__attribute__((weak)) void xtrack_api_free(void *block);

static void *volatile sink;
static volatile sig_atomic_t turn, child;
static char pool[16];

NOINLINE static void child_block(void) { sink = malloc(10); }

static void on_timer(int number)
{
    (void)number;
    child = turn % 2 ? fork() : _Fork();
}

int main(void)
{
    int status, failed = 0;

    signal(SIGALRM, on_timer);
    for (; turn < 40; turn++) {
        child = -1;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
        while (child < 0) {
            if (xtrack_api_alloc) {
                xtrack_api_alloc(pool, sizeof pool);
                xtrack_api_free(pool);
            }
        }
        if (child == 0) {
            child_block();
            _exit(0);
        }
        failed += wait(&status) < 0 || status != 0;
    }
    printf("%d failed\n", failed);
    return failed;
}
