// what: Children of _Fork, a raw fork and clone, none of which runs fork handlers, are recorded apart from their parent.
// build: cc -O1 -g -fno-builtin -o {exe} {src}
// exit: 0
// expect: main;parent_block allocations=30000 leaked=0
// expect: main;by_underscore_fork;child_block allocations=1000 leaked=10000
// expect: main;by_system_call;child_block allocations=1000 leaked=10000
// expect: by_clone;child_block allocations=1000 leaked=10000
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
#define _Fork fork
#endif

#define NOINLINE __attribute__((noinline))

static void *volatile sink;
static _Alignas(16) char stack[65536];

NOINLINE static void parent_block(void)
{
    for (int i = 0; i < 10000; i++)
        free(malloc(20));
}

NOINLINE static void child_block(void)
{
    for (int i = 0; i < 1000; i++)
        sink = malloc(10);
}

NOINLINE static void by_underscore_fork(void)
{
    if (_Fork() == 0) {
        child_block();
        _exit(0);
    }
}

NOINLINE static void by_system_call(void)
{
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        child_block();
        _exit(0);
    }
}

static int by_clone(void *unused)
{
    child_block();
    return unused != NULL;
}

int main(void)
{
    by_underscore_fork();
    parent_block();
    by_system_call();
    parent_block();
    clone(by_clone, stack + sizeof stack, SIGCHLD, NULL);
    parent_block();
    for (int status; wait(&status) > 0;)
        printf("%d\n", status);
    return 0;
}
