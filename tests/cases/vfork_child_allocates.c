// what: A thread whose very first allocation is made by its vfork child keeps its ring to itself afterwards.
// build: cc -O1 -g -fno-builtin -o {exe} {src} -lpthread
// exit: 0
// expect: forker;borrowed_block allocations=1 leaked=11
// expect: forker;busy_block allocations=300000 leaked=0
// expect: newcomer;busy_block allocations=300000 leaked=0
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;
static pthread_barrier_t forked, started;

NOINLINE static void borrowed_block(void) { sink = malloc(11); }
NOINLINE static void busy_block(void) { free(malloc(32)); }

static void *forker(void *unused)
{
    if (vfork() == 0) {
        borrowed_block();
        _exit(0);
    }
    wait(NULL);
    pthread_barrier_wait(&forked);
    pthread_barrier_wait(&started);
    for (int i = 0; i < 300000; i++)
        busy_block();
    return unused;
}

static void *newcomer(void *unused)
{
    pthread_barrier_wait(&forked);
    for (int i = 0; i < 300000; i++) {
        busy_block();
        if (i == 0)
            pthread_barrier_wait(&started);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[2];

    pthread_barrier_init(&forked, NULL, 2);
    pthread_barrier_init(&started, NULL, 2);
    pthread_create(&threads[0], NULL, forker, NULL);
    pthread_create(&threads[1], NULL, newcomer, NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    puts("done");
    return 0;
}
