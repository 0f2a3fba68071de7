// what: Handlers allocate on alternate stacks that are then unmapped, and threads on stacks of the program's that are then unmapped.
// build: cc -O1 -g -fno-builtin -o {exe} {src} -lpthread
// exit: 0
// expect: main;interrupted;on_signal;large_frame allocations=12000 leaked=0
// expect: work;interrupted;on_signal;large_frame allocations=12000 leaked=0
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noinline))
enum { PAGE = 4096, STACK = 1 << 17, ROUNDS = 8 };

static void *volatile sink;

NOINLINE static void large_frame(void)
{
    char room[2 * PAGE];

    sink = room;
    for (int i = 0; i < 1500; i++)
        free(malloc(10));
    sink = NULL;
}

NOINLINE static void on_signal(int number)
{
    large_frame();
    sink = &number;
}

/* Each stack ends a page below the last one, so that what lay above its frames is gone. */
static char *next_stack(int round)
{
    static char *area;

    if (round == 0)
        area = mmap(NULL, 2 * STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(area + 2 * STACK - (round + 1) * PAGE, PAGE);
    return area + STACK - (round + 1) * PAGE;
}

NOINLINE static void interrupted(char *stack)
{
    if (sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK, .ss_flags = stack ? 0 : SS_DISABLE}, NULL) != 0)
        exit(1);
    raise(SIGUSR1);
    sink = NULL;
}

NOINLINE static void *work(void *unused)
{
    interrupted(NULL);
    return unused;
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    for (int round = 0; round < ROUNDS; round++)
        interrupted(next_stack(round));
    for (int round = 0; round < ROUNDS; round++) {
        pthread_attr_t attributes;
        pthread_t thread;

        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, next_stack(round), STACK);
        if (pthread_create(&thread, &attributes, work, NULL) != 0 || pthread_join(thread, NULL) != 0)
            return 1;
    }
    puts("done");
    return 0;
}
