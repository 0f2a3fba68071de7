// what: The line that calls a system library is the site, and a constructor is no wrapper.
// build: cc -O1 -g -fno-optimize-sibling-calls -o {exe} {src} -lzstd
// site: peak ^open_stream
// site: allocations ^new_item
#include <stdlib.h>
#include <zstd.h>

#define NOINLINE __attribute__((noinline))
static void *volatile kept[2];

NOINLINE static void open_stream(void) { kept[0] = ZSTD_createDCtx(); }

NOINLINE static void new_item(size_t name_bytes)
{
    free(kept[1] = malloc(48));
    free(kept[1] = malloc(name_bytes));
}

NOINLINE static void add_user(void) { new_item(10); }
NOINLINE static void add_group(void) { new_item(100); }
NOINLINE static void add_host(void) { new_item(1000); }

int main(void)
{
    open_stream();
    for (int i = 0; i < 10; i++) {
        add_user();
        add_group();
        add_host();
    }
}
