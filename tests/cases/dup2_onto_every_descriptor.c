// what: A program that puts its own file on every descriptor finds nothing written there, and none of them closed.
// build: cc -O1 -g -fno-builtin -o {exe} {src} -lpthread
// exit: 0
// expect: main;busy_block allocations=100000 leaked=0
// expect: in_thread;busy_block allocations=100000 leaked=0
// expect: main;child_block allocations=1 leaked=33
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
enum { LIMIT = 256, TAKEN = 200 };

static void *volatile sink;

NOINLINE static void busy_block(void) { free(malloc(64)); }
NOINLINE static void child_block(void) { sink = malloc(33); }

static void *in_thread(void *unused)
{
    for (int i = 0; i < 100000; i++)
        busy_block();
    return unused;
}

static int count_open(void)
{
    int count = 0;
    for (int fd = 0; fd < LIMIT; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void take(int file, int end)
{
    for (int fd = 0; fd < end; fd++)
        if (fd != STDOUT_FILENO)
            dup2(file, fd);
}

int main(void)
{
    pthread_t thread;
    struct stat status;
    int ending, file = open("victim", O_RDWR | O_CREAT | O_TRUNC, 0600);

    printf("first free descriptor: %d\n", file);
    fflush(stdout);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT});
    take(file, TAKEN);
    if (fork() == 0) {
        child_block();
        _exit(count_open() != TAKEN);
    }
    wait(&ending);
    take(file, LIMIT);
    pthread_create(&thread, NULL, in_thread, NULL);
    for (int i = 0; i < 100000; i++)
        busy_block();
    pthread_join(thread, NULL);
    fstat(file, &status);
    printf("%d open, %ld bytes, child %d\n", count_open(), (long)status.st_size, ending);
    return 0;
}
