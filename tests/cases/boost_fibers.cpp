// what: Boost.Context fibers start each other, outlive their starters and have their stacks unmapped; each keeps its own callers.
// needs: libboost_context.so
// build: c++ -O1 -g -fno-builtin -fno-omit-frame-pointer -o {exe} {src} -lboost_context
// exit: 0
// expect: inner_body;fiber_block allocations=6000 leaked=0
// expect: outer_body;make_fcontext;inner_body allocations=0
// expect: main;inner_body allocations=0
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdio>
#include <cstdlib>

#define NOINLINE extern "C" __attribute__((noinline))
using boost::context::fiber;

static void *volatile sink;
static fiber inner;

template <typename Body> static fiber start(Body body)
{
    return fiber(std::allocator_arg, boost::context::protected_fixedsize_stack(32768), body).resume();
}

NOINLINE void fiber_block()
{
    char room[6000];

    sink = room;
    free(malloc(10));
    sink = nullptr;
}

NOINLINE void inner_body(fiber &caller)
{
    for (int i = 0; i < 1500; i++) {
        fiber_block();
        caller = std::move(caller).resume();
    }
}

NOINLINE void outer_body()
{
    inner = start([](fiber &&caller) { return inner_body(caller), std::move(caller); });
}

int main()
{
    for (int round = 0; round < 4; round++) {
        start([](fiber &&caller) { return outer_body(), std::move(caller); });
        while (inner)
            inner = std::move(inner).resume();
    }
    puts("done");
}
