/* Keeps the shim from making a system call for which the target's seccomp filters would kill it. */
#pragma once
#include "recorder/attach/stopped_thread.h"

/* Calls that the shim can do without. */
struct forbidden_calls {
	bool helper_thread, munlock, sharing, new_program;
};

/* Refuses filters that may kill it for a call that we need, and those that cannot be read. Adds to `forbidden`. */
bool seccomp_check_filters(const struct stopped_thread *stopped, const struct target_thread *thread,
                           struct forbidden_calls *forbidden, struct xt_error *err);
