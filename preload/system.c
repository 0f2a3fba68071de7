#include "preload/system.h"

#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum { LOCK_FREE, LOCK_HELD, LOCK_CONTENDED, LOCK_RETRY_US = 100000 };

static struct {
	uint64_t start;
	_Atomic uint64_t end; /* 0 until it is filled in */
} own_memory[RING_MAX_COUNT];
static _Atomic size_t own_memory_count;

void *system_map(void *address, size_t bytes, int flags, int fd, off_t offset)
{
	void *mapped = (void *)syscall(SYS_mmap, address, bytes, PROT_READ | PROT_WRITE, flags, fd, offset);

	return mapped == MAP_FAILED ? NULL : mapped;
}

void *system_allocate(size_t bytes)
{
	KEEP_ERRNO;
	void *memory = system_map(NULL, bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (!memory)
		return NULL;
	/* Most of it is never touched, and a huge page would make it resident. */
	syscall(SYS_madvise, memory, bytes, MADV_NOHUGEPAGE);

	size_t index = atomic_fetch_add(&own_memory_count, 1);

	if (index < LENGTH(own_memory)) {
		own_memory[index].start = (uintptr_t)memory;
		own_memory[index].end = ((uintptr_t)memory + bytes + getpagesize() - 1) & -(uintptr_t)getpagesize();
	}
	return memory;
}

bool system_own_memory(size_t index, uint64_t *start, uint64_t *end)
{
	if (index >= LENGTH(own_memory) || (*end = own_memory[index].end) == 0)
		return false;
	*start = own_memory[index].start;
	return true;
}

bool system_is_readable(uintptr_t address)
{
	KEEP_ERRNO;

	/* The kernel reads the set before it refuses the invalid action, and every sandbox allows this call. */
	return address != 0 && syscall(SYS_rt_sigprocmask, -1, address, NULL, sizeof(uint64_t)) != 0 && errno == EINVAL;
}

uint64_t system_now_ns(void)
{
	struct timespec now;

	/* libfaketime and its kind replace clock_gettime, and may allocate in it. */
	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

uint64_t system_block_signals(void)
{
	/* Blocked, these would kill a program that handles them, as a sandbox does SIGSYS. */
	uint64_t blocked = ~(UINT64_C(1) << (SIGSYS - 1) | UINT64_C(1) << (SIGSEGV - 1)), previous = 0;

	syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof(blocked));
	return previous;
}

void system_restore_signals(uint64_t mask)
{
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

uint64_t system_lock(_Atomic uint32_t *lock)
{
	KEEP_ERRNO;
	uint64_t mask = system_block_signals();

	if (!atomic_compare_exchange_strong(lock, &(uint32_t){ LOCK_FREE }, LOCK_HELD))
		while (atomic_exchange(lock, LOCK_CONTENDED) != LOCK_FREE)
			futex_wait(lock, LOCK_CONTENDED, LOCK_RETRY_US);
	return mask;
}

void system_unlock(_Atomic uint32_t *lock, uint64_t signal_mask)
{
	if (atomic_exchange(lock, LOCK_FREE) == LOCK_CONTENDED)
		futex_wake(lock);
	system_restore_signals(signal_mask);
}

void system_say(const char *text, ...)
{
	KEEP_ERRNO;
	struct iovec parts[12] = { { "xtrack: ", strlen("xtrack: ") } };
	size_t count = 1;
	va_list more;

	va_start(more, text);
	for (; text && count < LENGTH(parts) - 1; text = va_arg(more, const char *))
		parts[count++] = (struct iovec){ (void *)text, strlen(text) };
	va_end(more);
	parts[count++] = (struct iovec){ "\n", 1 };
	syscall(SYS_writev, STDERR_FILENO, parts, count);
}
