/* What the shim needs of the kernel. Raw system calls, since libc's may be hooked or be cancellation points. */
#pragma once
#include <errno.h>

#include "preload/shim.h"

static inline void restore_errno(const int *saved)
{
	errno = *saved;
}

/* errno is as it was once the enclosing block ends. */
#define KEEP_ERRNO const int kept_errno __attribute__((cleanup(restore_errno), unused)) = errno

/* Zeroed private memory that is never given back, or NULL. It is on the list that system_own_memory() reads. */
void *system_allocate(size_t bytes);

/* Sets *start and *end to the index'th range that the shim has taken. False past the last. */
bool system_own_memory(size_t index, uint64_t *start, uint64_t *end);

/* mmap, with NULL for failure. */
void *system_map(void *address, size_t bytes, int flags, int fd, off_t offset);

/* Whether eight bytes can be read there. */
bool system_is_readable(uintptr_t address);

uint64_t system_now_ns(void);

uint64_t system_block_signals(void);
void system_restore_signals(uint64_t mask);

/* Holders block signals, so that no handler can come back for the lock or jump away with it. */
uint64_t system_lock(_Atomic uint32_t *lock);
void system_unlock(_Atomic uint32_t *lock, uint64_t signal_mask);

/* Writes "xtrack: ", the texts up to a NULL, and a newline to stderr. */
void system_say(const char *text, ...) __attribute__((sentinel));
