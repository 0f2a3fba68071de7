// Links in libstdc++'s exception pool and streams. With an argument, it leaks blocks that could be taken for theirs.
#include <cstdlib>
#include <iostream>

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
	leak(8192);
	kept = nullptr;
}

int main(int argc, char **)
{
	std::ios::sync_with_stdio(false);
	std::cout << argc << ' ' << 1.5 << std::endl;
	try {
		throw argc;
	} catch (int count) {
		if (count > 1)
			leak_pool_sizes();
	}
}
