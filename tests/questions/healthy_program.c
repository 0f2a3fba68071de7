// what: A program that keeps a table, works for a while and frees everything. There is nothing to find.
// build: cc -O1 -g -fno-builtin -o {exe} {src}
// never: * .
// site: peak ^load_table
// total: allocations=1001 leaked_bytes=0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *volatile table, *volatile request;

__attribute__((noinline)) static void load_table(void) { table = memset(malloc(2000000), 1, 2000000); }
__attribute__((noinline)) static void serve(void) { free(request = malloc(300)); }

int main(void)
{
    load_table();
    for (int i = 0; i < 1000; i++) {
        serve();
        usleep(200);
    }
    free(table);
}
