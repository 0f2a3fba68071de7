// what: A table is loaded steadily, and then worked on without allocating. A ring of blocks of any size is no regrowth.
// build: cc -O1 -g -o {exe} {src}
// never: growing .
// never: regrowth .
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void *volatile rows[500], *volatile slots[64];

__attribute__((noinline)) static void load_row(int i) { rows[i] = malloc(20000); }

__attribute__((noinline)) static void refill_slot(int i)
{
    free(slots[i % 64]);
    slots[i % 64] = malloc(16 + i * 37 % 2000);
}

int main(void)
{
    for (int i = 0; i < 20000; i++)
        refill_slot(i);
    for (int i = 0; i < 500; i++) {
        load_row(i);
        usleep(2000);
    }
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 2;)
        continue;
}
