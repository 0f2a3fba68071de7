/* The way into the kernel. libc's syscall() is hooked, and this is needed before any hook knows its next function. */
#pragma once
#include "common/protocol/base.h"

/* Returns the kernel's own result, which is minus the error number for a failure. */
HIDDEN long enter_kernel(long number, const uint64_t *arguments);

/* The address that a seccomp filter sees for these calls. */
HIDDEN void after_kernel(void);
