/* The seccomp filters that the program was seen to install, so that the shim can keep within them. */
#pragma once
#include "common/protocol/shim_calls.h"
#include "preload/seccomp_program.h"

enum call_verdict {
	CALL_ALLOWED, /* or passed to a tracer or a seccomp listener */
	CALL_FAILS,
	CALL_FATAL, /* by SIGSYS or death */
};

/* What one filter would make of a call from that place in the code. */
enum call_verdict seccomp_filters_verdict_of(const struct sock_filter *program, size_t length, uintptr_t site,
                                             long number, const uint64_t arguments[CALL_ARGUMENTS]);

/* What the calling thread's filters would make of a call by the shim. */
enum call_verdict seccomp_filters_verdict(long number, const uint64_t arguments[CALL_ARGUMENTS]);

/* Whether a new process under this thread's filters can be traced. If not, the recorder is told why. */
bool seccomp_filters_allow_child(enum call_stage stages);

/* Tells the recorder that a child runs untraced for want of this call. */
void seccomp_filters_note_untraced_child(long number);

/* What seccomp_filters_begin_install() has changed. */
struct filter_change {
	uint64_t filter, own, shared;
};

/* The calling thread is about to install this filter. From now on the shim keeps within it. May set errno. */
struct filter_change seccomp_filters_begin_install(const struct sock_filter *program, size_t length,
                                                   bool for_all_threads);

/* Whether a filter for all threads is waiting to be installed until the shim's pending calls are done. */
bool seccomp_filters_install_waits(void);

/* The kernel has taken the filter, or has not. */
void seccomp_filters_end_install(struct filter_change change, bool is_installed);
