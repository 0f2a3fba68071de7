/* Known costs for the exports. With an argument, two children run first, one after the other, and each leaks. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

enum { CHURN_COUNT = 200000, CHURN_BYTES = 100, SPIKE_BYTES = 3000000, CHILD_BYTES = 5000000, PAUSE_US = 20000 };

static void *volatile sink;

static inline __attribute__((always_inline)) void grow(size_t size)
{
	sink = malloc(size);
}

NOINLINE static void leak_table(void)
{
	grow(70000);
}

NOINLINE static void leak_note(void)
{
	sink = malloc(33);
}

NOINLINE static void leak_in_child(void)
{
	sink = malloc(CHILD_BYTES);
}

NOINLINE static void churn(void)
{
	for (int i = 0; i < CHURN_COUNT; i++) {
		sink = malloc(CHURN_BYTES);
		free(sink);
	}
}

NOINLINE static void spike(void)
{
	sink = malloc(SPIKE_BYTES);
	free(sink);
	sink = NULL;
}

int main(int argc, char **argv __attribute__((unused)))
{
	for (int child = 0; argc > 1 && child < 2; child++) {
		if (fork() == 0) {
			leak_in_child();
			exit(0);
		}
		wait(NULL);
		usleep(10 * PAUSE_US);
	}
	leak_table();
	leak_note();
	usleep(PAUSE_US);
	spike();
	usleep(PAUSE_US);
	churn();
	usleep(PAUSE_US);
	puts("done"); /* stdio's buffer is a leak that xtrack suppresses and heaptrack does not */
	return 0;
}
