/* After an earlier stop, the kernel shows a sleep's number only as restart_syscall. That cannot be made again. */
#pragma once
#include <sys/user.h>

#include "recorder/attach/target.h"

/* The number of the call in which a thread waits. Still restart_syscall, which gives EINTR, if that cannot be told. */
uint64_t restarted_call(const struct target *target, const struct user_regs_struct *registers);
