/* Starts the program as it would have started without xtrack, but for the shim, and ends as it ended. */
#pragma once
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "recorder/job.h"
#include "recorder/options.h"

/* What xtrack changes for itself, and the program must find unchanged. */
struct inheritance {
	struct sigaction on_child;
	struct rlimit open_files;
	struct itimerval timers[3]; /* which exec keeps, and fork does not */
};

struct launch {
	pid_t pid;
	int channel; /* the program starts when a byte is sent here, and a failed exec's errno comes back */
};

/* Makes those changes. */
void launch_take_over(struct inheritance *inheritance);

/* 0 if the program can be traced; else says why and returns xtrack's exit status. Runs a sanitized one untraced. */
int launch_check(const struct options *options, const char *shim_path);

/* Forks the process that will become the program. Call it before blocking any signal or starting any thread. */
bool launch_prepare(struct launch *launch, const struct options *options, const struct inheritance *inheritance,
                    const char *shim_path, const char *recorder, struct xt_error *err);

/*
 * Lets the program start, with `moves_stdout` writing its output to stderr. Returns 0, or says why it did not start and
 * returns xtrack's exit status.
 */
int launch_start(struct launch *launch, struct job *job, const char *program, bool moves_stdout);
void launch_cancel(struct launch *launch);

/* Closes all that xtrack inherited but stderr, so that the other ends of pipes see only the program. */
void launch_drop_descriptors(void);

/* Closes every descriptor above stderr but these two. */
void launch_close_all_but(int kept, int also_kept);

_Noreturn void launch_end_like(int wait_status);
