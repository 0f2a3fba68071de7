/* The recorder's main loop, for a launched program, an attached one, or one that was preloaded by hand. */
#pragma once
#include "recorder/job.h"
#include "recorder/rotation.h"

struct supervisor {
	const struct options *options;
	struct output output;
	struct rotation rotation;
	struct listener listener;
	struct wakeup wakeup;
	struct recording recording;
	struct process_table processes;
	struct job job;

	uint64_t attached_ms;    /* --delay and --duration count from then */
	uint64_t first_ended_ms; /* since when the first process has been gone */
	bool has_logged_waiting;

	bool ends_recording;       /* as a signal or a limit has asked */
	const char *reached_limit; /* its name, if that is why */
	bool could_not_begin, failed;
};

/* With `options`, `output`, `listener` and `job` set: starts the trace. The supervisor must not move. */
bool supervisor_open(struct supervisor *supervisor, const char *command, struct xt_error *err);

/* The name to read the trace by. */
static inline const char *supervisor_trace_name(const struct supervisor *supervisor)
{
	return supervisor->rotation.stem ?: supervisor->output.path;
}

/* Between two attaches: drains the rings, and welcomes the children that are waiting. */
void supervisor_serve_once(struct supervisor *supervisor);

/* Records until it is time to stop, completes the trace, and waits for the launched program if there is one. */
void supervisor_run(struct supervisor *supervisor);
