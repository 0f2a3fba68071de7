/* Runs a seccomp filter as the kernel would. */
#pragma once
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "common/protocol/base.h"

/* A SECCOMP_RET_* value. Safe on any program: one that the kernel would not take may give SECCOMP_RET_KILL. */
uint32_t seccomp_program_run(const struct sock_filter *program, size_t length, const struct seccomp_data *call);
