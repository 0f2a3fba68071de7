/* Uses every part of the trace format. tests/traces has its traces: built with -rdynamic, --tunable arena_max=2. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <xtrack.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;

const char *__lsan_default_suppressions(void)
{
	return "leak:known_leak\n";
}

NOINLINE static void known_leak(void)
{
	sink = malloc(700);
}

NOINLINE static void *make_temporaries(void *unused)
{
	for (int i = 0; i < 50; i++)
		free(sink = malloc(32));
	return unused;
}

NOINLINE static void reach_peak(void)
{
	sink = malloc(1000000);
	usleep(50000);
	free(sink);
}

NOINLINE static void leak_in_child(void)
{
	sink = malloc(300);
}

NOINLINE static void map_and_trim(void)
{
	sink = mmap(NULL, 3 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	munmap(sink, 1 << 16);
}

int main(void)
{
	pthread_t thread;

	known_leak();
	pthread_create(&thread, NULL, make_temporaries, NULL);
	pthread_join(thread, NULL);
	xtrack_mark("late");
	reach_peak();
	map_and_trim();
	if (fork() == 0) {
		leak_in_child();
		_exit(3);
	}
	wait(NULL);
	return 0;
}
