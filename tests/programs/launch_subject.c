/* Does the steps that its arguments name, in order. Each allocating step has a function of its own. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP static __attribute__((noinline)) void

static void *volatile kept;
static char **rest;

/* A macro, so that the step is the site. */
#define LEAK(count, size)                                                                                              \
	for (int i = 0; i < (count); i++)                                                                              \
	kept = malloc(size)

STEP early(void)
{
	LEAK(10, 100);
}

STEP late(void)
{
	LEAK(20, 1000);
}

/* Many stacks and sizes, in an order that does not compress. */
STEP wander(unsigned depth)
{
	if (depth == 0)
		free(kept = malloc(random() % 4096));
	else if (random() % 2)
		wander(depth - 1), kept = NULL;
	else
		wander(depth - 1), kept = &rest;
}

STEP churn(void)
{
	for (int i = 0; i < 1000000; i++)
		wander(6);
}

static void *named_by_itself(void *unused)
{
	prctl(PR_SET_NAME, "reader");
	LEAK(3, 7);
	return unused;
}

static void *named_afterwards(void *unused)
{
	LEAK(5, 7);
	pthread_setname_np(pthread_self(), "writer");
	return unused;
}

STEP threads(void)
{
	pthread_t first, second;

	pthread_create(&first, NULL, named_by_itself, NULL);
	pthread_create(&second, NULL, named_afterwards, NULL);
	pthread_join(first, NULL);
	pthread_join(second, NULL);
}

STEP ready(void)
{
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
}

STEP read_line(void)
{
	for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;)
		continue;
}

STEP nap(void)
{
	usleep(400000);
}

STEP await_file(void)
{
	for (int tries = 0; tries < 6000 && access("go", F_OK) != 0; tries++)
		usleep(10000);
}

STEP daemonise(void)
{
	if (daemon(1, 0) != 0)
		abort();
}

/* A raw fork runs no fork handlers, so the child first meets xtrack well after its parent's end. */
STEP orphan(void)
{
	if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0)
		exit(0);
	nap();
}

/* Prints how often each signal came, once the last one, SIGRTMAX, has. Real-time signals are never merged. */
STEP count_signals(void)
{
	int counts[NSIG] = { 0 };
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	signal(SIGINT, SIG_DFL);
	ready();
	for (int number; (number = sigwaitinfo(&all, NULL)) != SIGRTMAX;)
		if (number > 0)
			dprintf(STDOUT_FILENO, "got %d, %d so far\n", number, ++counts[number]);
}

/* Prints each signal with its value, until SIGRTMAX comes. */
STEP echo_signals(void)
{
	siginfo_t info;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	signal(SIGINT, SIG_DFL);
	ready();
	for (int number; (number = sigwaitinfo(&all, &info)) != SIGRTMAX;)
		if (number > 0)
			dprintf(STDOUT_FILENO, "%d %d\n", number, info.si_code == SI_QUEUE ? info.si_int : 0);
}

STEP await_init(void)
{
	while (getppid() != 1)
		usleep(1000);
}

STEP print_parent(void)
{
	dprintf(STDOUT_FILENO, "parent %d\n", getppid());
}

/* Forks children that exit at once, and prints the most that were ever alive together. */
STEP burst(void)
{
	int alive = 0, most = 0;

	for (int i = 0; i < 200; i++) {
		if (fork() == 0)
			_exit(0);
		for (alive++; waitpid(-1, NULL, WNOHANG) > 0;)
			alive--;
		most = alive > most ? alive : most;
	}
	dprintf(STDOUT_FILENO, "%d\n", most);
}

STEP hear_interrupts(void)
{
	signal(SIGINT, SIG_DFL);
}

STEP lead_group(void)
{
	setpgid(0, 0);
}

STEP children(void)
{
	puts(waitpid(-1, NULL, WNOHANG) < 0 ? "no children" : "has children");
}

STEP shell(void)
{
	if (system(*rest++) != 0)
		abort();
}

STEP exec_as_subreaper(void)
{
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	execvp(rest[0], rest);
	abort();
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} steps[] = {
		{ "early", early },
		{ "late", late },
		{ "churn", churn },
		{ "threads", threads },
		{ "ready", ready },
		{ "read", read_line },
		{ "nap", nap },
		{ "await", await_file },
		{ "daemon", daemonise },
		{ "orphan", orphan },
		{ "signals", count_signals },
		{ "echo", echo_signals },
		{ "init", await_init },
		{ "parent", print_parent },
		{ "burst", burst },
		{ "hear", hear_interrupts },
		{ "lead", lead_group },
		{ "children", children },
		{ "system", shell },
		{ "subreaper", exec_as_subreaper },
	};

	for (rest = arguments + 1; rest < arguments + count;) {
		const char *name = *rest++;

		for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
			if (strcmp(name, steps[i].name) == 0)
				steps[i].run();
	}
	return 0;
}
