// what: A child whose first allocation comes after its parent has died, and has been seen off, is still recorded.
// build: cc -O1 -g -fno-builtin -o {exe} {src}
// exit: 0
// expect: main;orphan_block allocations=1 leaked=44
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;

NOINLINE static void orphan_block(void) { sink = malloc(44); }

int main(void)
{
    pid_t parent = getpid();

    /* A raw fork runs no handlers, so nothing happens in the child until it allocates. */
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0)
        return 0;
    while (getppid() == parent)
        usleep(1000);
    usleep(100000);
    orphan_block();
    puts("done");
    return 0;
}
