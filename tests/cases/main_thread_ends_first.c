// what: After main calls pthread_exit, the other threads are still recorded, and a library loaded then is still named.
// build: cc -O1 -g -fno-builtin -shared -fPIC -DPLUGIN -o {dir}/late.so {src}
// build: cc -O1 -g -fno-builtin -o {exe} {src} -lpthread -ldl
// exit: 0
// expect: main;early_block allocations=1 leaked=10
// expect: survivor;late_block allocations=50000 leaked=0
// expect: survivor;plugin_block allocations=1 leaked=30
// expect: at_end allocations=1 leaked=50
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;

#ifdef PLUGIN
void plugin_block(void) { sink = malloc(30); }
#else
static pthread_t first;

NOINLINE static void early_block(void) { sink = malloc(10); }
NOINLINE static void late_block(void) { free(malloc(20)); }
NOINLINE static void at_end(void) { sink = malloc(50); }

static void *survivor(void *unused)
{
    pthread_join(first, NULL);
    for (int i = 0; i < 50000; i++)
        late_block();
    ((void (*)(void))dlsym(dlopen("./late.so", RTLD_NOW), "plugin_block"))();
    puts("survived");
    return unused;
}

int main(void)
{
    pthread_t thread;

    first = pthread_self();
    early_block();
    atexit(at_end);
    pthread_create(&thread, NULL, survivor, NULL);
    pthread_exit(NULL);
}
#endif
