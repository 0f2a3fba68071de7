/* A set of filters is a 64-bit mask. Filters are never removed, so they are read without a lock. */
#include "preload/seccomp_filters.h"

#include <string.h>

#include "common/protocol/older_systems.h"
#include "preload/system.h"
#include "preload/system_call.h"

enum {
	MAX_FILTERS = 63,
	MAX_STEPS = 32768, /* the kernel's limit for one thread */
	SETTLE_WAITS = 1000,
	SETTLE_WAIT_US = 1000,
};

/* Stands for any filter that found no room here, and so allows nothing. */
#define UNKNOWN_FILTER (UINT64_C(1) << MAX_FILTERS)

static struct sock_filter *steps; /* mapped before the first filter is installed */
static uint32_t starts[MAX_FILTERS + 1], filter_count;
static _Atomic uint64_t of_any_thread, of_all_threads;
static _Atomic uint32_t waiting_installs;

/* Which thread started this one is not known, so it may have inherited any filter from before its first call. */
static uint64_t own_filters(void)
{
	if (!this_thread.knows_filters) {
		this_thread.filters = of_any_thread;
		this_thread.knows_filters = true;
	}
	return this_thread.filters | of_all_threads;
}

enum call_verdict seccomp_filters_verdict_of(const struct sock_filter *program, size_t length, uintptr_t site,
                                             long number, const uint64_t arguments[CALL_ARGUMENTS])
{
	struct seccomp_data call = { (int)number, CPU_AUDIT_ARCH, site, { 0 } };

	memcpy(call.args, arguments, sizeof(call.args));

	uint32_t result = seccomp_program_run(program, length, &call);

	switch (result & SECCOMP_RET_ACTION_FULL) {
	case SECCOMP_RET_ALLOW:
	case SECCOMP_RET_LOG:
	case SECCOMP_RET_TRACE:
	case RET_USER_NOTIF:
		return CALL_ALLOWED;
	case SECCOMP_RET_ERRNO:
		/* With an error number of 0, the call would seem to have worked. */
		return result & SECCOMP_RET_DATA ? CALL_FAILS : CALL_FATAL;
	default:
		return CALL_FATAL;
	}
}

enum call_verdict seccomp_filters_verdict(long number, const uint64_t arguments[CALL_ARGUMENTS])
{
	uint64_t filters = own_filters();
	enum call_verdict worst = CALL_ALLOWED;

	if (filters & UNKNOWN_FILTER)
		return CALL_FATAL;
	for (; filters; filters &= filters - 1) {
		const uint32_t *start = &starts[__builtin_ctzll(filters)];
		enum call_verdict verdict = seccomp_filters_verdict_of(steps + start[0], start[1] - start[0],
		                                                       system_call_site(), number, arguments);

		worst = MAX(worst, verdict);
	}
	return worst;
}

void seccomp_filters_note_untraced_child(long number)
{
	shim.control->calls.refused[number] = true;
	shim.control->has_filtered_child = true;
}

bool seccomp_filters_allow_child(enum call_stage stages)
{
	bool admits = true;

	for (const struct shim_call *call = shim_calls; own_filters() && call->name; call++) {
		enum call_verdict verdict =
			call->stages & stages ? seccomp_filters_verdict(call->number, call->arguments) : CALL_ALLOWED;

		if (verdict == CALL_FATAL || (verdict == CALL_FAILS && call->is_essential)) {
			seccomp_filters_note_untraced_child(call->number);
			admits = false;
		}
	}
	return admits;
}

/* Many threads may each install the same filter. The lock is held. */
static uint64_t keep(const struct sock_filter *program, size_t length)
{
	size_t bytes = length * sizeof(*program);

	for (uint32_t i = 0; i < filter_count; i++)
		if (starts[i + 1] - starts[i] == length && memcmp(steps + starts[i], program, bytes) == 0)
			return UINT64_C(1) << i;
	if (!steps)
		steps = system_allocate(MAX_STEPS * sizeof(*steps));
	if (!steps || filter_count == MAX_FILTERS || starts[filter_count] + length > MAX_STEPS)
		return UNKNOWN_FILTER;
	memcpy(steps + starts[filter_count], program, bytes);
	starts[filter_count + 1] = starts[filter_count] + length;
	return UINT64_C(1) << filter_count++;
}

struct filter_change seccomp_filters_begin_install(const struct sock_filter *program, size_t length,
                                                   bool for_all_threads)
{
	uint64_t signals = system_lock(&wiped_on_fork.lock), filter = keep(program, length);

	system_unlock(&wiped_on_fork.lock, signals);

	waiting_installs += for_all_threads;

	/* The other threads get all of this one's filters, not only the new one. */
	uint64_t own = own_filters(), shared = for_all_threads ? own | filter : 0;
	struct filter_change change = {
		.filter = filter,
		.own = filter & ~own,
		.shared = shared & ~atomic_fetch_or(&of_all_threads, shared),
	};
	_Atomic uint32_t never_woken = 0;

	this_thread.filters |= filter;
	/* Bounded, since a thread may have been cancelled in a call, or left behind by a fork. */
	for (int waits = 0; for_all_threads && waits < SETTLE_WAITS && system_calls_pending > 0; waits++)
		system_wait(&never_woken, 0, SETTLE_WAIT_US);
	waiting_installs -= for_all_threads;
	return change;
}

bool seccomp_filters_install_waits(void)
{
	return waiting_installs > 0;
}

void seccomp_filters_end_install(struct filter_change change, bool is_installed)
{
	if (is_installed) {
		of_any_thread |= change.filter;
	} else {
		this_thread.filters &= ~change.own;
		of_all_threads &= ~change.shared;
	}
}
