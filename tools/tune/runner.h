/* Runs the program once, untraced, and measures it. */
#pragma once
#include <signal.h>

#include "tools/tune/input.h"

enum measure { MEASURE_PEAK_RSS, MEASURE_MEAN_RSS, MEASURE_TIME, MEASURE_CPU_TIME, MEASURE_FAULTS, MEASURE_COUNT };

struct run {
	double measures[MEASURE_COUNT]; /* in bytes and seconds */
	uint32_t output_checksum;
	char failure[48]; /* such as "exit 3" or "signal SEGV"; "" if it exited with 0 */
};

struct runner {
	char *const *command;
	struct input input;
	bool adopts;
	int signals;
	sigset_t original_mask;

	int interrupt;          /* the signal that asked us to stop, or 0 */
	int exec_errno;         /* why the program could not be started, or 0 */
	char last_errors[1024]; /* the end of what the last run wrote to stderr */
};

/* From here to runner_close(), the signals that would end this process end the present run instead. */
bool runner_open(struct runner *runner, char *const *command, struct xt_error *err);
void runner_close(struct runner *runner);

/*
 * `assignment` is "NAME=VALUE" for the program's environment, or NULL. A limit of 0 is none. It succeeds also if the
 * program fails or is killed at the limit, and fails on an interrupt. Nothing that the program started is left running.
 */
bool runner_run(struct runner *runner, char *assignment, double limit_s, struct run *run, struct xt_error *err);
