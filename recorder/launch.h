/* Starts the program as it would have started without xtrack, but for the shim, and ends as it ended. */
#pragma once
#include <signal.h>
#include <sys/resource.h>

#include "recorder/options.h"

/* What xtrack changes for itself, and the program must find unchanged. */
struct inheritance {
	sigset_t signal_mask;
	struct sigaction on_child;
	struct rlimit open_files;
};

struct launch {
	pid_t pid;
	int gate; /* the program starts when a byte is sent here, and a failed exec's errno comes back */
};

/* Blocks the signals that the recorder reads, and raises its limits. */
void launch_take_over(struct inheritance *inheritance, const sigset_t *signals);

/* Returns 0 if the program can be traced, or says why not and returns xtrack's exit status. Runs a sanitized one
 * itself. */
int launch_check(const struct options *options, const char *shim_path);

/* Forks the process that will become the program. Call it before starting any thread. */
bool launch_prepare(struct launch *launch, const struct options *options, const struct inheritance *inheritance,
                    const char *shim_path, const char *recorder, struct xt_error *err);

/* Lets the program start. Returns 0, or says why it did not and returns xtrack's exit status. */
int launch_start(struct launch *launch, const char *program);
void launch_cancel(struct launch *launch);

/* Closes all that xtrack inherited but stderr, so that the other ends of pipes see only the program. */
void launch_drop_descriptors(void);

_Noreturn void launch_end_like(int wait_status);
