/* What the shim needs of the kernel. Raw system calls, since libc's may be hooked or be cancellation points. */
#pragma once
#include <errno.h>
#include <time.h>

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

/* If the program locks its memory, keeps these pages from counting against its limit. `start` may be NULL. */
void system_unlock_pages(void *start, size_t bytes);

enum readability { UNREADABLE, READABLE, READABILITY_UNKNOWN /* a sandbox refuses the question */ };

/* Asks the kernel whether the aligned word at this address can be read. */
enum readability system_probe(uintptr_t address);

static inline bool system_is_readable(uintptr_t address)
{
	return system_probe(address) == READABLE;
}

/* For system_now_ns(); NULL if there is no vDSO. */
extern HIDDEN int (*vdso_clock_gettime)(clockid_t clock, struct timespec *time);

uint64_t system_now_ns(void);

/* Whether this thread, or one that was seen earlier, would fault on reading the stamp counter. Keeps errno. */
bool system_lacks_counter(void);

/* futex_wait(), or a busy wait where that is refused. May set errno. */
void system_wait(_Atomic uint32_t *word, uint32_t value, uint32_t timeout_us);

/* Does nothing where a sandbox refuses it. The result is only for system_restore_signals(). */
uint64_t system_block_signals(void);
void system_restore_signals(uint64_t mask);

/*
 * Holders block signals, so that no handler can come back for the lock or jump away with it. Where they cannot, a
 * handler that asks again goes on without it, and producer_acquire() counts its events as lost.
 */
uint64_t system_lock(_Atomic uint32_t *lock);
void system_unlock(_Atomic uint32_t *lock, uint64_t signal_mask);

/* Writes "xtrack: ", the texts up to a NULL, and a newline to stderr. */
void system_log(const char *text, ...) __attribute__((sentinel));
