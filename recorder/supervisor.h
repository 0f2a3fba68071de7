/* The recorder's main loop, for a launched program, an attached one, or one that was preloaded by hand. */
#pragma once
#include "recorder/options.h"
#include "recorder/output.h"
#include "recorder/roster.h"

struct supervisor {
	const struct options *options;
	struct output output;
	struct listener listener;
	struct doorbell bell;
	struct recording recording;
	struct roster roster;
	int signal_fd;

	pid_t child; /* the launched program; 0 if there is none */
	bool child_has_ended;
	int child_status;
	bool has_descendants;
	uint64_t alone_since_ms; /* since when the first process has been gone */
	bool said_waiting;
	uint64_t exec_checked_ms;

	bool ends_recording, leaves_child; /* what a signal or a limit has asked for */
	bool failed;
};

/* With `options`, `output` and `listener` set: starts the trace. The supervisor must not move. */
bool supervisor_open(struct supervisor *supervisor, const char *command, struct xt_error *err);

/* Records until it is time to stop, completes the trace, and waits for the launched program if there is one. */
void supervisor_run(struct supervisor *supervisor);
