// what: When jemalloc's operator new throws through the shim, it counts for nothing and later calls count once.
// needs: libjemalloc.so
// build: c++ -std=c++17 -O1 -g -fno-builtin -o {exe} {src} -ljemalloc -lpthread
// exit: 0
// expect: main;too_large leaked=300
// expect: main;after_throw allocations=20 leaked=2000
// expect: main;far_below;deep_new allocations=20 leaked=4000
// expect: on_exhaustion;handler_block allocations=1 leaked=300
#include <cstdio>
#include <cstdlib>
#include <new>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;
static volatile std::size_t impossible = std::size_t(1) << 62;

NOINLINE static void too_large() { sink = operator new(impossible); }
NOINLINE static void after_throw() { sink = operator new(100); }
NOINLINE static void deep_new() { sink = operator new[](200); }
NOINLINE static void handler_block() { sink = operator new(300); }

// Leaves the frames that the exception unwound as they were, and allocates below them.
NOINLINE static void far_below()
{
    char untouched[16384];
    sink = untouched;
    deep_new();
    sink = nullptr;
}

static void on_exhaustion()
{
    handler_block();
    std::set_new_handler(nullptr);
}

int main()
{
    int caught = 0;

    std::set_new_handler(on_exhaustion);
    for (int i = 0; i < 20; i++) {
        try {
            too_large();
        } catch (const std::bad_alloc &) {
            caught++;
        }
        far_below();
        after_throw();
    }
    std::printf("%d caught, nothrow gives %p\n", caught, operator new(impossible, std::nothrow));
    return 0;
}
