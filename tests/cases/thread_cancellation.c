// what: Threads cancelled at a cancellation point, or at any instruction of the shim, leave every later count exact.
// build: cc -O1 -g -fno-builtin -fPIE -pie -Wl,-z,now -o {exe} {src} -lpthread
// exit: 0
// expect: deferred;pending_block allocations=2000 leaked=0
// expect: clean_up;last_block allocations=120 leaked=4800
// expect: main;after_block allocations=100 leaked=7200

/* Bound at once: on AArch64, glibc cannot unwind from its lazy binding into a signed frame, and dies of SIGILL. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

__attribute__((weak)) void xtrack_api_alloc(void *block, size_t size);
__attribute__((weak)) void xtrack_api_free(void *block);

static sem_t ready;
static void *volatile sink;

NOINLINE static void pending_block(void) { free(malloc(24)); }
NOINLINE static void last_block(void) { sink = malloc(40); }
NOINLINE static void after_block(void) { sink = malloc(72); }
NOINLINE static void clean_up(void *unused) { last_block(); sink = unused; }

/* malloc is no cancellation point, so a pending request must wait for pthread_testcancel. */
static void *deferred(void *unused)
{
    pthread_cleanup_push(clean_up, unused);
    pthread_cancel(pthread_self());
    for (int i = 0; i < 100; i++)
        pending_block();
    pthread_testcancel();
    pthread_cleanup_pop(0);
    return NULL;
}

/* The pool functions run the shim alone: glibc's malloc itself must not be cancelled midway. */
static void *asynchronous(void *unused)
{
    static char pool[64];

    pthread_cleanup_push(clean_up, unused);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    sem_post(&ready);
    for (;;) {
        if (xtrack_api_alloc) {
            xtrack_api_alloc(pool, sizeof pool);
            xtrack_api_free(pool);
        }
    }
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    void *result;
    int cancelled = 0;

    sem_init(&ready, 0, 0);
    for (int i = 0; i < 20; i++) {
        pthread_create(&thread, NULL, deferred, NULL);
        pthread_join(thread, &result);
        cancelled += result == PTHREAD_CANCELED;
    }
    for (int i = 0; i < 100; i++) {
        pthread_create(&thread, NULL, asynchronous, NULL);
        sem_wait(&ready);
        usleep(50);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        cancelled += result == PTHREAD_CANCELED;
        after_block();
    }
    printf("%d cancelled\n", cancelled);
    return 0;
}
