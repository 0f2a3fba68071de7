/*
 * The main thread's stack passes through three new libraries. The recorder is stopped, so the shim waits in vain for
 * each. Meanwhile a second thread makes its first allocation, and is the one to announce the innermost library.
 */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef THROUGH
void THROUGH(void (*next)(void))
{
	next();
	__asm__ volatile("");
}
#else
void outer(void (*next)(void)), middle(void (*next)(void)), inner(void (*next)(void));

static void *volatile kept;

static void allocate(void)
{
	kept = malloc(100);
}

static void enter_inner(void)
{
	inner(allocate);
}

static void enter_middle(void)
{
	middle(enter_inner);
}

static void *allocate_soon(void *unused)
{
	usleep(300 * 1000);
	enter_inner();
	return unused;
}

int main(void)
{
	pthread_t thread;

	allocate();
	pthread_create(&thread, NULL, allocate_soon, NULL);
	kill(getppid(), SIGSTOP);
	outer(enter_middle);
	kill(getppid(), SIGCONT);
	return pthread_join(thread, NULL);
}
#endif
