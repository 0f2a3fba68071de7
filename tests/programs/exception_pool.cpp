// Links in libstdc++'s exception pool. With an argument, it leaks blocks that could be taken for the pool.
#include <cstdlib>

static void *volatile kept;

__attribute__((constructor)) static void leak_at_start(int argc, char **)
{
	if (argc > 1)
		kept = malloc(72000);
}

__attribute__((noinline)) static void leak(size_t size)
{
	kept = malloc(size);
}

__attribute__((noinline)) static void leak_pool_sizes()
{
	leak(72704);
	leak(73728);
	kept = nullptr;
}

int main(int argc, char **)
{
	try {
		throw argc;
	} catch (int count) {
		if (count > 1)
			leak_pool_sizes();
	}
}
