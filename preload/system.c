#include "preload/system.h"

#include <linux/futex.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "preload/seccomp_filters.h"
#include "preload/system_call.h"

enum { LOCK_FREE, LOCK_HELD, LOCK_CONTENDED, LOCK_RETRY_US = 100000, QUIET_WAITS_BEFORE_TAKEOVER = 50 };

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* These two signals are in no mask, so their bits can say something else. */
#define NOT_BLOCKED SIGNAL_BIT(SIGKILL)
#define HELD_ALREADY SIGNAL_BIT(SIGSTOP)

int (*vdso_clock_gettime)(clockid_t clock, struct timespec *time);
static _Atomic uint32_t unmasked_acquisitions;

struct own_range {
	uint64_t start;
	_Atomic uint64_t end; /* 0 until it is filled in */
};

/* Most processes need few ranges. The list for the rest is mapped when the first is half full. */
enum { FIRST_RANGES = 512, MORE_RANGES = RING_MAX_COUNT };

static struct own_range first_ranges[FIRST_RANGES], *_Atomic more_ranges;
static _Atomic size_t own_memory_count;

static struct own_range *own_range_at(size_t index)
{
	if (index < FIRST_RANGES)
		return &first_ranges[index];
	return more_ranges && index - FIRST_RANGES < MORE_RANGES ? &more_ranges[index - FIRST_RANGES] : NULL;
}

void system_unlock_pages(void *start, size_t bytes)
{
	if (start && shim.has_locked_memory && !shim.must_not_unlock)
		syscall(SYS_munlock, start, bytes);
}

void *system_map(void *address, size_t bytes, int flags, int fd, off_t offset)
{
	void *mapped = (void *)syscall(SYS_mmap, address, bytes, PROT_READ | PROT_WRITE, flags, fd, offset);

	if (mapped == MAP_FAILED)
		return NULL;
	system_unlock_pages(mapped, bytes);
	return mapped;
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
	struct own_range *range = own_range_at(index);

	if (range) {
		range->start = (uintptr_t)memory;
		range->end = ((uintptr_t)memory + bytes + getpagesize() - 1) & -(uintptr_t)getpagesize();
	}
	if (index == FIRST_RANGES / 2)
		more_ranges = system_allocate(MORE_RANGES * sizeof(*more_ranges));
	return memory;
}

bool system_own_memory(size_t index, uint64_t *start, uint64_t *end)
{
	const struct own_range *range = own_range_at(index);

	if (!range || (*end = range->end) == 0)
		return false;
	*start = range->start;
	return true;
}

enum readability system_probe(uintptr_t address)
{
	enum { UNLIKELY_VALUE = 0x6b3d9f17 };
	KEEP_ERRNO;

	if (address == 0)
		return UNREADABLE;
	/* The kernel reads the word to compare it. Hardly any sandbox refuses this call. */
	if (syscall(SYS_futex, address & -sizeof(uint64_t), FUTEX_WAIT_PRIVATE, UNLIKELY_VALUE, &(struct timespec){ 0 },
	            NULL, 0) == 0 ||
	    errno == EAGAIN || errno == ETIMEDOUT || errno == EINTR)
		return READABLE;
	return errno == EFAULT ? UNREADABLE : READABILITY_UNKNOWN;
}

bool system_lacks_counter(void)
{
#ifdef XTRACK_ATTACHED
	/* The hook of prctl came too late to see it, and only the thread itself can ask. */
	if (!this_thread.has_asked_for_counter) {
		KEEP_ERRNO;
		int mode = PR_TSC_ENABLE;

		syscall(SYS_prctl, PR_GET_TSC, &mode, 0, 0, 0);
		if (mode != PR_TSC_ENABLE)
			shim.lacks_counter = true;
		this_thread.has_asked_for_counter = true;
	}
#endif
	return shim.lacks_counter;
}

/* Not through libc: libfaketime and the like replace clock_gettime, and may allocate in it. */
uint64_t system_now_ns(void)
{
	struct timespec now = { 0 };
	const uint64_t arguments[CALL_ARGUMENTS] = { CLOCK_MONOTONIC, (uintptr_t)&now };

	/* The vDSO's fine clock needs the stamp counter or a system call. Its coarse one needs neither. */
	if (!vdso_clock_gettime)
		syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	else if (system_lacks_counter() || seccomp_filters_verdict(SYS_clock_gettime, arguments) != CALL_ALLOWED ||
	         vdso_clock_gettime(CLOCK_MONOTONIC, &now) != 0)
		vdso_clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

void system_wait(_Atomic uint32_t *word, uint32_t value, uint32_t timeout_us)
{
	if (futex_wait(word, value, timeout_us))
		return;

	uint64_t started_ns = system_now_ns();

	while (*word == value && started_ns != 0 && system_now_ns() - started_ns < timeout_us * UINT64_C(1000))
		continue;
}

uint64_t system_block_signals(void)
{
	/* Blocked, these would kill a program that handles them, as a sandbox does SIGSYS. */
	uint64_t blocked = ~(SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGSEGV)), previous = NOT_BLOCKED;
	const uint64_t restoring[CALL_ARGUMENTS] = { SIG_SETMASK, (uintptr_t)&previous, 0, sizeof(previous) };

	/* From now on, the call that restores them counts as pending. */
	system_calls_pending++;
	if (seccomp_filters_verdict(SYS_rt_sigprocmask, restoring) == CALL_ALLOWED)
		syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &previous, sizeof(blocked));
	return previous;
}

void system_restore_signals(uint64_t mask)
{
	const uint64_t arguments[CALL_ARGUMENTS] = { SIG_SETMASK, (uintptr_t)&mask, 0, sizeof(mask) };

	if (!(mask & NOT_BLOCKED) && syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask)) != 0 &&
	    seccomp_filters_install_waits())
		system_call_unchecked(SYS_rt_sigprocmask, arguments);
	system_calls_pending--;
}

/* A signal handler can jump away from a holder that could not block signals. So after a long wait the lock is taken. */
static void wait_for_lock(_Atomic uint32_t *lock)
{
	for (int quiet_waits = 0; quiet_waits < QUIET_WAITS_BEFORE_TAKEOVER;) {
		uint32_t seen = unmasked_acquisitions;

		if (atomic_exchange(lock, LOCK_CONTENDED) == LOCK_FREE)
			return;

		uint64_t started_ns = system_now_ns();

		system_wait(lock, LOCK_CONTENDED, LOCK_RETRY_US);
		if (seen == 0 || seen != unmasked_acquisitions)
			quiet_waits = 0;
		else
			quiet_waits += system_now_ns() - started_ns >= LOCK_RETRY_US * UINT64_C(500);
	}
}

uint64_t system_lock(_Atomic uint32_t *lock)
{
	KEEP_ERRNO;
	uint64_t mask = system_block_signals();

	if (this_thread.unmasked_lock == lock)
		return mask | HELD_ALREADY;
	if (mask & NOT_BLOCKED) {
		this_thread.unmasked_lock = lock;
		unmasked_acquisitions++;
	}
	if (!atomic_compare_exchange_strong(lock, &(uint32_t){ LOCK_FREE }, LOCK_HELD))
		wait_for_lock(lock);
	return mask;
}

void system_unlock(_Atomic uint32_t *lock, uint64_t signal_mask)
{
	KEEP_ERRNO;

	if (!(signal_mask & HELD_ALREADY)) {
		if (atomic_exchange(lock, LOCK_FREE) == LOCK_CONTENDED)
			futex_wake(lock);
		if (this_thread.unmasked_lock == lock)
			this_thread.unmasked_lock = NULL;
	}
	system_restore_signals(signal_mask);
}

void system_log(const char *text, ...)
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
