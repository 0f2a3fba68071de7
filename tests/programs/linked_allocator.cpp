// Calls an allocator that the build links in. The first argument chooses what else it does.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define CALLED __attribute__((noinline))

struct alignas(128) Aligned {
	char bytes[256];
};

static void *volatile sink;
static void *volatile held[1000];

CALLED static void lose()
{
	sink = std::malloc(1000);
	sink = nullptr;
}

CALLED static void hold(int index)
{
	held[index] = new char[300];
}

CALLED static void pass()
{
	void *volatile block = nullptr;
	void *aligned = nullptr;

	delete static_cast<Aligned *>(block = new Aligned);
	delete static_cast<int *>(block = new (std::nothrow) int);
	std::free(block = std::realloc(block = std::calloc(3, 5), 70000));
	if (posix_memalign(&aligned, 64, 100) == 0)
		std::free(block = aligned);
}

CALLED static void after_exception(int depth)
{
	volatile char room[512] = {};

	if (depth > 0)
		after_exception(depth - 1);
	else
		std::free(sink = std::malloc(10 + room[0]));
	room[1] = 0;
}

CALLED static void fail()
{
	volatile size_t too_much = SIZE_MAX / 4;

	try {
		sink = new char[too_much];
	} catch (const std::bad_alloc &) {
		after_exception(8);
	}
}

CALLED static void work()
{
	for (int i = 0; i < 1000; i++)
		pass();
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (std::strcmp(mode, "serve") == 0) {
		std::thread([] {
			for (;; usleep(100))
				pass();
		}).detach();
		std::puts("ready");
		for (std::fflush(stdout);; usleep(1000))
			lose();
	}
	if (std::strcmp(mode, "fork") == 0 && fork() != 0)
		return wait(nullptr) < 0;
	for (int i = 0; std::strcmp(mode, "throw") == 0 && i < 50; i++)
		fail();
	std::thread other(work);

	work();
	other.join();
	for (int i = 0; i < 1000; i++) {
		lose();
		hold(i);
	}
	return 0;
}
