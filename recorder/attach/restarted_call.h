/*
 * After an earlier stop the kernel shows a timed wait only as restart_syscall, which fails with EINTR if it is
 * repeated. The arguments still tell which call it was.
 */
#pragma once
#include "recorder/attach/target.h"

/* Gives SYS_restart_syscall if they fit none. */
long restarted_call_guess(const struct target *target, const uint64_t arguments[6]);
