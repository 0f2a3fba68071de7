// what: The peak lasts for microseconds.
// build: cc -O1 -g -o {exe} {src}
// print: --at peak
// total: leaked_bytes=7000 allocations=2
#include <stdlib.h>

static void *volatile blocks[3];

int main(void)
{
    blocks[0] = malloc(3000);
    blocks[1] = malloc(4000);
    free(blocks[0]);
    blocks[2] = malloc(10);
}
