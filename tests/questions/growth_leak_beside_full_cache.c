// what: A full cache turns over, and a slower leak of blocks of the same size runs beside it.
// build: cc -O1 -g -o {exe} {src}
// attach: 0.4
// record: --duration 1500ms
// finds: growing keep_reply
// never: growing cache_put
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ENTRIES = 20000, BYTES = 4000 };
static void *entries[ENTRIES], *volatile replies[100000];

__attribute__((noinline)) static void cache_put(long key)
{
    free(entries[key % ENTRIES]);
    entries[key % ENTRIES] = memset(malloc(BYTES), 1, BYTES);
}

__attribute__((noinline)) static void keep_reply(long key) { replies[key / 5 % 100000] = malloc(BYTES); }

int main(void)
{
    for (long key = 0;; key++) {
        cache_put(key);
        if (key > ENTRIES && key % 5 == 0) {
            keep_reply(key);
            usleep(1000);
        }
    }
}
