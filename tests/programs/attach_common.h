/*
 * What the targets of the attach tests share. Each prints "ready" once it is in the state that its argument names,
 * stays there until a byte arrives on stdin, calls after_attach(), and exits with 0 unless it noticed harm.
 */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define CHECK(ok) ((ok) ? (void)0 : (dprintf(STDERR_FILENO, "FAILED: %s (%m)\n", #ok), _exit(1)))
#define MODE(name)                                                                                                     \
	{                                                                                                              \
#name, name                                                                                            \
	}

struct mode {
	const char *name;
	void (*run)(void);
};

static volatile sig_atomic_t has_input;
static void *volatile kept;

static inline void say_ready(void)
{
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
}

static inline void read_input(void)
{
	char byte;

	CHECK(read(STDIN_FILENO, &byte, 1) == 1);
}

static inline void wait_for_input(void)
{
	say_ready();
	read_input();
}

static inline void on_input(int number)
{
	has_input = number;
}

/* For a mode that makes no system call: the byte raises SIGIO, which sets `has_input`. */
static inline void signal_input(void)
{
	CHECK(signal(SIGIO, on_input) != SIG_ERR);
	CHECK(fcntl(STDIN_FILENO, F_SETOWN, getpid()) == 0 && fcntl(STDIN_FILENO, F_SETFL, O_ASYNC) == 0);
}

static __attribute__((noinline)) void after_attach(void)
{
	for (int i = 0; i < 7; i++)
		CHECK((kept = malloc(1000)) != NULL);
}

/* The list ends with a mode that has no name. */
static inline void run_mode(const struct mode *modes, const char *name)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
	alarm(600);
	while (modes->name && name && strcmp(modes->name, name) != 0)
		modes++;
	CHECK(name && modes->name);
	modes->run();
	after_attach();
}
