/*
 * Catches a thread as it returns from the allocator, for one that is too seldom outside to be found there by chance.
 * A breakpoint would kill the target if xtrack died. This trap is a harmless system call on the way back instead.
 */
#pragma once
#include "recorder/inject/ptracee.h"

/* Lets a held thread run until it returns through the address at `slot`, or for a moment at most. */
enum stop_result return_trap_run(struct ptracee *tracee, const struct atlas *atlas, uint64_t slot,
                                 struct xt_error *err);
