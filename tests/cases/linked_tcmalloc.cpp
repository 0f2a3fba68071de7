// what: A program linked with tcmalloc keeps using it, and malloc, operator new and tc_malloc are each counted once.
// needs: libtcmalloc_minimal.so.4
// build: c++ -std=c++17 -O1 -g -fno-builtin -o {exe} {src} -l:libtcmalloc_minimal.so.4 -lpthread
// exit: 0
// expect: main;through_malloc allocations=100 leaked=5000
// expect: main;through_realloc allocations=200 leaked=10000
// expect: main;through_new allocations=100 leaked=15000
// expect: main;through_own_name allocations=100 leaked=20000
#include <cstdio>
#include <cstdlib>

#define NOINLINE __attribute__((noinline))

extern "C" void *tc_malloc(std::size_t);
extern "C" void tc_free(void *);
extern "C" int MallocExtension_GetOwnership(const void *);

struct Record { char bytes[300]; };

static void *volatile sink;
static int served;

NOINLINE static void through_malloc() { sink = std::malloc(100); }
NOINLINE static void through_realloc() { sink = std::realloc(std::calloc(1, 8), 200); }
NOINLINE static void through_new() { sink = new Record; }
NOINLINE static void through_own_name() { sink = tc_malloc(400); }

// A hundred blocks, of which every second one is released.
static void exercise(void (*create)(), void (*destroy)(void *))
{
    constexpr int owned = 1;

    for (int i = 0; i < 100; i++) {
        create();
        served += MallocExtension_GetOwnership(sink) == owned;
        if (i % 2)
            destroy(sink);
    }
}

int main()
{
    exercise(through_malloc, std::free);
    exercise(through_realloc, std::free);
    exercise(through_new, [](void *block) { delete static_cast<Record *>(block); });
    exercise(through_own_name, tc_free);
    std::printf("served by tcmalloc: %d\n", served);
    return served != 400;
}
