/* Keeps the shim from making a system call for which the target's seccomp filters would kill it. */
#pragma once
#include "recorder/attach/stopped_thread.h"

/*
 * Refuses filters that may kill it for one of our calls, and those that cannot be read. Sets *forbids_thread if that is
 * so only of the calls for the shim's helper thread, which it can do without.
 */
bool seccomp_check_filters(const struct stopped_thread *stopped, const struct target_thread *thread,
                           bool *forbids_thread, struct xt_error *err);
