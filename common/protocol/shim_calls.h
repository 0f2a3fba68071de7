/* The system calls that the shim makes, as docs/guarantees.md lists them, and the marks that it leaves around each. */
#pragma once
#include <stdatomic.h>

#include "common/protocol/base.h"

enum { CALL_NUMBERS = 512, CALL_ARGUMENTS = 6 };

enum call_stage {
	CALLS_RUNNING = 1,  /* in a process that has joined */
	CALLS_JOINING = 2,  /* in a new process */
	CALLS_STARTING = 4, /* to look at a program before it is started, and at its start */
	CALLS_NEW_PROGRAM = 7,
	CALLS_UNLOCKING = 8, /* only in a process that locks its memory */
	CALLS_SHARING = 16,  /* only when it maps shared memory */
};

/* A call has a row for each form that a seccomp filter may well tell apart. Arguments that vary are 0. */
struct shim_call {
	const char *name;
	uint32_t number;
	enum call_stage stages;
	bool is_essential; /* if it fails, a new process cannot be traced */
	uint64_t arguments[CALL_ARGUMENTS];
};

/* Ends with a row without a name. Rows of one call are adjacent. */
extern const struct shim_call shim_calls[];

/* In shared memory, by a call's number, so that the recorder can tell what a sandbox did to the shim. */
struct call_marks {
	_Atomic uint8_t running[CALL_NUMBERS]; /* threads that are in the call */
	_Atomic uint8_t refused[CALL_NUMBERS];
};
