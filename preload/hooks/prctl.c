/* prctl() and syscall(), through which a program installs a seccomp filter or names a thread. */
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol/older_systems.h"
#include "preload/attached/exec_reports.h"
#include "preload/linkage.h"
#include "preload/producer.h"
#include "preload/seccomp_filters.h"
#include "preload/session.h"
#include "preload/system.h"
#include "preload/system_call.h"

/* libseccomp passes a null filter on purpose, to learn what the kernel supports. */
static bool can_read_all(const void *start, size_t bytes)
{
	uintptr_t page = getpagesize(), first = (uintptr_t)start;

	for (uintptr_t at = first & -page; at < first + bytes; at += page)
		if (system_probe(at) == UNREADABLE)
			return false;
	return start && first + bytes > first;
}

static void stop_using_counter(void)
{
	struct process_header *header = wiped_on_fork.header;

	shim.lacks_counter = true;
	if (header)
		atomic_fetch_add(&header->slow_path_epoch, 1);
}

static bool allows(const struct sock_fprog *filter, uintptr_t site, long number, const uint64_t *arguments)
{
	return seccomp_filters_verdict_of(filter->filter, filter->len, site, number, arguments) == CALL_ALLOWED;
}

static bool allows_rings(const struct sock_fprog *filter)
{
	for (const struct shim_call *call = shim_calls; call->name; call++)
		if ((call->number == SYS_mmap || call->number == SYS_mremap) && call->stages & CALLS_RUNNING &&
		    !allows(filter, system_call_site(), call->number, call->arguments))
			return false;
	return true;
}

static bool allows_threads(const struct sock_fprog *filter)
{
	const uint64_t as_glibc[CALL_ARGUMENTS] = { CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND |
		                                    CLONE_THREAD | CLONE_SETTLS | CLONE_PARENT_SETTID |
		                                    CLONE_CHILD_CLEARTID };

	return allows(filter, 0, SYS_clone, as_glibc) || allows(filter, 0, SYS_clone3, as_glibc);
}

static long install_filter(long number, const uint64_t *arguments, const struct sock_fprog *filter,
                           bool for_all_threads, struct caller caller)
{
	enum { FLAG_NEW_LISTENER = 1 << 3 };
	struct filter_change change = { 0 };

	{
		KEEP_ERRNO;

		if (can_read_all(filter, sizeof(*filter)) && filter->len <= BPF_MAXINSNS &&
		    can_read_all(filter->filter, filter->len * sizeof(*filter->filter))) {
			if (!allows_rings(filter))
				producer_prepare_for_filter(caller, for_all_threads || allows_threads(filter));
			change = seccomp_filters_begin_install(filter->filter, filter->len, for_all_threads);
		}
	}

	long result = system_call_unchecked(number, arguments);

	/* A positive result is a listener's descriptor if one was asked for; otherwise it is a failure. */
	seccomp_filters_end_install(change, result == 0 || (result > 0 && arguments[1] & FLAG_NEW_LISTENER));
	return result;
}

/* Strict mode allows none of the shim's calls, and makes reading the stamp counter a fault. */
static long enter_strict_mode(long number, const uint64_t *arguments, struct caller caller)
{
	struct sock_filter step = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL);
	bool lacked_counter = shim.lacks_counter;

	stop_using_counter();

	long result = install_filter(number, arguments, &(struct sock_fprog){ 1, &step }, false, caller);

	shim.lacks_counter = lacked_counter || result == 0;
	return result;
}

static int (*next_prctl)(int option, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

static long call_prctl(const uint64_t *arguments, struct caller caller)
{
	int option = (int)arguments[0];

	if (CPU_AUDIT_ARCH && option == PR_SET_SECCOMP && arguments[1] == SECCOMP_MODE_FILTER)
		return install_filter(SYS_prctl, arguments, (const struct sock_fprog *)arguments[2], false, caller);
	if (CPU_AUDIT_ARCH && option == PR_SET_SECCOMP && arguments[1] == SECCOMP_MODE_STRICT)
		return enter_strict_mode(SYS_prctl, arguments, caller);
	if (option == PR_SET_TSC && arguments[1] == PR_TSC_SIGSEGV)
		stop_using_counter();

	long result = next_prctl ? next_prctl(option, arguments[1], arguments[2], arguments[3], arguments[4])
	                         : system_call_unchecked(SYS_prctl, arguments);

	if (option == PR_SET_NAME && result == 0)
		producers_name_thread(caller, (uintptr_t)pthread_self(), (const char *)arguments[1]);
	return result;
}

/* Like libc's, these two take as many arguments as any call has. */
HOOK(HOOK_PROCESS, int, prctl, int option, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
	if (option != PR_SET_SECCOMP && option != PR_SET_NAME && option != PR_SET_TSC && next_prctl)
		return next_prctl(option, a, b, c, d);
	session_start();
	return (int)call_prctl((const uint64_t[CALL_ARGUMENTS]){ option, a, b, c, d }, CALLER);
}

#if CPU_AUDIT_ARCH
NOINLINE static long watch_call(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f)
{
	const uint64_t arguments[CALL_ARGUMENTS] = { a, b, c, d, e, f };

	if (exec_reports_cover(number))
		return exec_reports_call(number, arguments);
	if (number != SYS_prctl && number != SYS_seccomp)
		return system_call_unchecked(number, arguments);
	session_start();
	if (number == SYS_prctl)
		return call_prctl(arguments, CALLER);
	if ((uint32_t)a == SECCOMP_SET_MODE_FILTER)
		return install_filter(number, arguments, (const struct sock_fprog *)c, b & SECCOMP_FILTER_FLAG_TSYNC,
		                      CALLER);
	/* libseccomp asks for strict mode with a flag, to see it fail. */
	if ((uint32_t)a == SECCOMP_SET_MODE_STRICT && (uint32_t)b == 0)
		return enter_strict_mode(number, arguments, CALLER);
	return system_call_unchecked(number, arguments);
}

/*
 * Only a jump, with no frame: the call may be a clone, or a futex on a program's hot path. An argument on the stack
 * stays there, unnamed. Named, it would be stored again, over whatever a caller with fewer arguments keeps there.
 */
HOOK(HOOK_PROCESS, long, syscall, long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d,
     uint64_t e SEVENTH_PARAMETER)
{
	__typeof__(next_syscall) next = next_syscall;

	if (unlikely(number == SYS_prctl || number == SYS_seccomp || exec_reports_cover(number) || !next))
		next = (void *)watch_call;
	__asm__("" : "+r"(next));
	return next(number, a, b, c, d, e SEVENTH_ARGUMENT);
}
#endif
