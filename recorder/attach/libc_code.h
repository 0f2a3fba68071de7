/* What attaching must know of glibc that depends on the CPU. */
#pragma once
#include "recorder/attach/image.h"

/* Instructions that a thread can run before the process has any of ours; 0 if they are not found. */
uint64_t libc_code_system_call(const struct image *libc);
uint64_t libc_code_signal_return(const struct image *libc);

/* How far from its thread pointer a thread's id is kept. */
uint32_t libc_code_tid_offset(const struct image *libc);
