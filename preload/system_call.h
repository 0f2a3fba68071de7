/*
 * All of the shim's system calls: in its build, `syscall` names system_call(). If a known seccomp filter would answer
 * a call with a signal, the call is not made and fails with EPERM.
 */
#pragma once
#include "common/protocol/shim_calls.h"

/* The place that a seccomp filter sees the shim's calls come from. */
uintptr_t system_call_site(void);

/* Makes the call without asking the filters, as for one of the program's own. Returns as syscall() does. */
long system_call_unchecked(long number, const uint64_t arguments[CALL_ARGUMENTS]);

/* The calls that the shim has decided on and not yet finished. A filter for all threads must wait for them. */
extern HIDDEN _Atomic uint32_t system_calls_pending;
