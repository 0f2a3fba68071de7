#include "recorder/attach/seccomp.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>

#include "common/base/procfs.h"
#include "common/protocol/arch/cpu.h"
#include "common/protocol/older_systems.h"
#include "common/protocol/shim_calls.h"

#define REMEDY "start it under xtrack, or without the filter"

struct needed_call {
	const char *name;
	uint32_t number;
	bool must_succeed; /* a borrowed thread cannot report or get back without it */
};

/* clang-format off */
#define CALL(name) { #name, SYS_##name, false }
#define ESSENTIAL_CALL(name) { #name, SYS_##name, true }

/* What attaching calls, beyond what the shim does in any process that joins a recording. */
static const struct needed_call NEEDED_CALLS[] = {
	ESSENTIAL_CALL(rt_sigreturn), ESSENTIAL_CALL(restart_syscall), ESSENTIAL_CALL(getpid), ESSENTIAL_CALL(gettid), ESSENTIAL_CALL(tgkill),
	CALL(mprotect), CALL(prlimit64), CALL(ppoll), CALL(socketpair),
};
static const struct needed_call THREAD_CALLS[] = { CALL(clone), CALL(close_range), ESSENTIAL_CALL(exit) };
/* clang-format on */

/* The filter's accumulator at one instruction, over all the paths that lead there. */
struct accumulator {
	enum { UNREACHED, KNOWN, UNKNOWN } state;
	uint32_t value;
};

static void flow_into(struct accumulator *next, struct accumulator from)
{
	if (next->state == UNREACHED)
		*next = from;
	else if (from.state == UNKNOWN || from.value != next->value)
		next->state = UNKNOWN;
}

static struct accumulator compute(struct sock_filter step, struct accumulator before, uint32_t call)
{
	if (step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k == offsetof(struct seccomp_data, nr))
		return (struct accumulator){ KNOWN, call };
	if (step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k == offsetof(struct seccomp_data, arch))
		return (struct accumulator){ KNOWN, CPU_AUDIT_ARCH };
	if (step.code == (BPF_ALU | BPF_AND | BPF_K))
		return (struct accumulator){ before.state, before.value & step.k };
	return (struct accumulator){ UNKNOWN, 0 };
}

static bool jump_is_taken(struct sock_filter step, uint32_t value)
{
	switch (BPF_OP(step.code)) {
	case BPF_JEQ:
		return value == step.k;
	case BPF_JGT:
		return value > step.k;
	case BPF_JGE:
		return value >= step.k;
	default:
		return value & step.k;
	}
}

static bool is_harmless(struct sock_filter verdict, const struct needed_call *call)
{
	uint32_t action = verdict.k & SECCOMP_RET_ACTION_FULL;

	if (BPF_RVAL(verdict.code) != BPF_K)
		return false;
	if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
		return true;
	return !call->must_succeed &&
	       (action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE || action == RET_USER_NOTIF);
}

/* For any arguments. The kernel has checked that all jumps go forward and stay inside, so one pass sees every path. */
static bool filter_tolerates(const struct sock_filter *filter, size_t length, const struct needed_call *call)
{
	AUTO_FREE struct accumulator *at = xcalloc(length, sizeof(*at));
	bool tolerates = true;

	at[0].state = KNOWN;
	for (size_t i = 0; i < length && tolerates; i++) {
		struct sock_filter step = filter[i];

		if (at[i].state == UNREACHED)
			continue;
		if (BPF_CLASS(step.code) == BPF_RET) {
			tolerates = is_harmless(step, call);
		} else if (BPF_CLASS(step.code) != BPF_JMP) {
			flow_into(&at[i + 1], compute(step, at[i], call->number));
		} else if (BPF_OP(step.code) == BPF_JA) {
			flow_into(&at[i + 1 + step.k], at[i]);
		} else {
			bool is_open = at[i].state == UNKNOWN || BPF_SRC(step.code) == BPF_X;

			if (is_open || jump_is_taken(step, at[i].value))
				flow_into(&at[i + 1 + step.jt], at[i]);
			if (is_open || !jump_is_taken(step, at[i].value))
				flow_into(&at[i + 1 + step.jf], at[i]);
		}
	}
	return tolerates;
}

/* Inside one container every process inherits the same filters, and those let xtrack itself make such calls. */
static bool has_our_filters(pid_t pid, const struct target_thread *thread)
{
	uint64_t count;
	AUTO_FREE char *ours = procfs_read(getpid(), "cgroup", NULL), *theirs = procfs_read(pid, "cgroup", NULL);

	return procfs_status_number(getpid(), "Seccomp_filters", &count) && count && count == thread->seccomp_filters &&
	       ours && theirs && strcmp(ours, theirs) == 0;
}

/* The name of a call that the filter may answer with a signal, or NULL. */
static const char *find_fatal_call(const struct sock_filter *filter, size_t length)
{
	for (size_t i = 0; i < LENGTH(NEEDED_CALLS); i++)
		if (!filter_tolerates(filter, length, &NEEDED_CALLS[i]))
			return NEEDED_CALLS[i].name;
	for (const struct shim_call *call = shim_calls; call->name; call++)
		if (call->stages & (CALLS_RUNNING | CALLS_JOINING) &&
		    !filter_tolerates(filter, length, &(struct needed_call){ call->name, call->number, false }))
			return call->name;
	return NULL;
}

bool seccomp_check_filters(const struct stopped_thread *stopped, const struct target_thread *thread,
                           struct forbidden_calls *forbidden, struct xt_error *err)
{
	struct sock_filter filter[BPF_MAXINSNS];

	if (!thread->seccomp_mode || has_our_filters(stopped->target->pid, thread))
		return true;
	for (long index = 0;; index++) {
		long length = ptrace(PTRACE_SECCOMP_GET_FILTER, stopped->tid, index, filter);

		if (length < 0 && errno == ENOENT)
			return true;
		if (length <= 0)
			return failure(err, "it has a seccomp filter that might kill it, and reading the filter needs "
			                    "CAP_SYS_ADMIN outside any container; run xtrack as root, or " REMEDY);

		const char *fatal = find_fatal_call(filter, length);

		if (fatal)
			return failure(err, "its seccomp filter might kill it for calling %s; " REMEDY, fatal);
		for (size_t i = 0; i < LENGTH(THREAD_CALLS); i++)
			forbidden->helper_thread |= !filter_tolerates(filter, length, &THREAD_CALLS[i]);
		for (const struct shim_call *call = shim_calls; call->name; call++)
			forbidden->new_program |= !filter_tolerates(
				filter, length, &(struct needed_call){ call->name, call->number, false });
		forbidden->munlock |= !filter_tolerates(filter, length, &(struct needed_call)CALL(munlock));
		forbidden->sharing |= !filter_tolerates(filter, length, &(struct needed_call)CALL(fcntl)) ||
		                      !filter_tolerates(filter, length, &(struct needed_call)CALL(shmctl));
	}
}
