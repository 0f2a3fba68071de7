/* A thread, a child process and the main thread each leak a known size. Then so does each byte on standard input. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

#define LEAKER(name, bytes)                                                                                            \
	__attribute__((noinline)) static void name(void)                                                               \
	{                                                                                                              \
		kept = malloc(bytes);                                                                                  \
	}

LEAKER(leak_in_main, 3000)
LEAKER(leak_in_thread, 2000)
LEAKER(leak_in_child, 1500)
LEAKER(leak_on_request, 500000)

static void *work(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	leak_in_thread();
	return unused;
}

int main(void)
{
	pthread_t thread;
	char request;

	if (fork() == 0) {
		leak_in_child();
		return 0;
	}
	wait(NULL);
	leak_in_main();
	pthread_create(&thread, NULL, work, NULL);
	pthread_join(thread, NULL);
	while (read(STDIN_FILENO, &request, 1) == 1)
		leak_on_request();
	return 0;
}
