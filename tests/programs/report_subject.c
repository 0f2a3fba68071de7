/* Known costs in two threads and a child, through a wrapper of its own, with an embedded suppression and a mapping. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLED __attribute__((noinline, noclone))

static void *volatile kept;

const char *__lsan_default_suppressions(void)
{
	return "# kept on purpose\nleak:make_registry\n";
}

CALLED static void pool_get(size_t size)
{
	kept = malloc(size);
}

#define POOL_USER(name, count, size)                                                                                   \
	CALLED static void name(void)                                                                                  \
	{                                                                                                              \
		for (int i = 0; i < (count); i++)                                                                      \
			pool_get(size);                                                                                \
		kept = NULL;                                                                                           \
	}

POOL_USER(make_rows, 400, 100)
POOL_USER(make_cells, 300, 10)
POOL_USER(make_registry, 1, 777)
POOL_USER(make_in_worker, 200, 1000)
POOL_USER(make_in_child, 100, 50)

static void *worker(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	make_in_worker();
	return unused;
}

CALLED static void map_arena(void)
{
	kept = mmap(NULL, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

int main(void)
{
	pthread_t thread;

	make_rows();
	make_cells();
	make_registry();
	map_arena();
	if (fork() == 0) {
		make_in_child();
		_exit(7);
	}
	wait(NULL);
	pthread_create(&thread, NULL, worker, NULL);
	return pthread_join(thread, NULL);
}
