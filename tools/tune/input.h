/*
 * Gives every run the same standard input. A file is rewound and a terminal is left out. A pipe is passed on as the
 * program reads it and kept for later runs, so one that never closes holds up only a program that waits for it.
 */
#pragma once
#include <poll.h>
#include <sys/types.h>

#include "common/base/error.h"

struct input {
	enum { INPUT_NONE, INPUT_FILE, INPUT_STREAM } kind;
	off_t start;     /* of a file */
	int store, feed; /* of a stream: what was read from it, and the pipe to the present run or -1 */
	off_t stored, fed;
	bool ended;
};

bool input_open(struct input *input, struct xt_error *err);
void input_close(struct input *input);

/* Returns the descriptor for a new run, which the caller closes, or -1 with errno set. */
int input_begin_run(struct input *input);
void input_end_run(struct input *input);

/* What to wait for before input_advance(). The descriptor is -1 if there is nothing. */
struct pollfd input_interest(const struct input *input);
bool input_advance(struct input *input, struct xt_error *err);
