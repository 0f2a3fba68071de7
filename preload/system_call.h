/*
 * The one way from the shim into the kernel: in its build, `syscall` names system_call(). That leaves out a call that
 * a known seccomp filter would punish, and fails with EPERM instead.
 */
#pragma once
#include "common/protocol/shim_calls.h"

#pragma GCC visibility push(hidden)

/* The place that a seccomp filter sees the shim's calls come from. */
uintptr_t system_call_site(void);

/* A call that is the program's, whatever may come of it. Returns as syscall() does. */
long system_call_unchecked(long number, const uint64_t arguments[CALL_ARGUMENTS]);

/* The calls that the shim has decided on and not yet finished. A filter for all threads must wait for them. */
extern _Atomic uint32_t system_calls_pending;

#pragma GCC visibility pop
