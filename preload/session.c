#include "preload/session.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol/handshake.h"
#include "preload/fork_pacing.h"
#include "preload/glibc.h"
#include "preload/hooks/malloc.h"
#include "preload/kernel_traffic.h"
#include "preload/linkage.h"
#include "preload/process_facts.h"
#include "preload/producer.h"
#include "preload/sampled_blocks.h"
#include "preload/seccomp_filters.h"
#include "preload/startup.h"
#include "preload/system.h"
#include "preload/unwind/libunwind.h"

struct wiped_on_fork_state wiped_on_fork;
struct shim_state shim;
#ifndef XTRACK_ATTACHED
__thread struct thread_state this_thread;
#endif

/* A later recording is mapped at the same place, since a thread that stalled in an earlier one may still look there. */
static struct process_header *header_page;
static bool was_in_recording; /* when the process forked */
static bool detects_forks;

static enum hook_mode wanted_mode(const struct process_header *header)
{
	if (shim.has_deferred_work)
		return MODE_SLOW;
	if (!header)
		return MODE_OFF;

	bool has_other_allocator = linkage.allocator.size > 0 && linkage.allocator.start != linkage.libc.start;

	if (linkage.has_namespaces || fork_marker || shim.paused || header->state != RECORDING_ON)
		return MODE_SLOW;
	/* A call that the sampler skips leaves no mark, so a call nested in it would be counted again. */
	if (shim.welcome.sample_bytes)
		return has_other_allocator && !linkage.is_allocator_known ? MODE_SLOW : MODE_SAMPLED;
	return has_other_allocator || linkage.has_patched_allocator ? MODE_NESTING : MODE_EXACT;
}

static void update_mode(void)
{
	uint64_t signals = system_lock(&wiped_on_fork.lock);

	wiped_on_fork.mode = wanted_mode(wiped_on_fork.header);
	system_unlock(&wiped_on_fork.lock, signals);
}

static bool has_ended(const struct process_header *header)
{
	return header->state == RECORDING_OVER || shim.control->alive != shim.welcome.recorder_tid;
}

void session_leave(bool only_if_ended)
{
	KEEP_ERRNO;
	uint64_t signals = system_lock(&wiped_on_fork.lock);

	if (wiped_on_fork.header && (!only_if_ended || has_ended(wiped_on_fork.header))) {
		/* If the recorder is alive after all, this tells it that events are missing from here on. */
		wiped_on_fork.header->state = RECORDING_OVER;
		wiped_on_fork.header = NULL;
		wiped_on_fork.call_marks = NULL;
		wiped_on_fork.mode = wanted_mode(NULL);
		was_in_recording = false;
		ring_writers_stop();
		producers_discard_rings();
	}
	system_unlock(&wiped_on_fork.lock, signals);
}

bool session_check(void)
{
	struct process_header *header = wiped_on_fork.header;

	if (header && unlikely(has_ended(header)))
		session_leave(true);
	else if (header && unlikely(shim_mode() != wanted_mode(header)))
		update_mode();
	return wiped_on_fork.header;
}

bool session_is_recording(void)
{
	return session_check() && header_page->state == RECORDING_ON;
}

void session_pause(bool paused)
{
	shim.paused = paused;
	session_check();
}

void session_defer_work(bool has_work)
{
	shim.has_deferred_work = has_work;
	update_mode();
}

void session_lose_event(void)
{
	struct process_header *header = wiped_on_fork.header;

	if (header)
		atomic_fetch_add(&header->lost_events, 1);
}

static bool map_shared_page(void **page, int fd)
{
	void *mapped = system_map(*page, getpagesize(), MAP_SHARED | (*page ? MAP_FIXED : 0), fd, 0);

	*page = mapped ? mapped : *page;
	return mapped;
}

static bool enter(const struct welcome *welcome, const int fds[WELCOME_FD_COUNT])
{
	size_t page = getpagesize();

	if (!map_shared_page((void **)&shim.control, fds[WELCOME_FD_CONTROL]) ||
	    !map_shared_page((void **)&header_page, fds[WELCOME_FD_RINGS]))
		return false;

	void *rings = system_map(NULL, page, MAP_SHARED, fds[WELCOME_FD_RINGS], (off_t)page);

	/* Every ring is carved from this mapping and inherits the advice. */
	if (rings) {
		syscall(SYS_madvise, rings, page, MADV_DONTFORK);
		syscall(SYS_madvise, rings, page, MADV_DONTDUMP);
	}
	shim.welcome = *welcome;
	module_key_offsets[0] = welcome->generated_code_salt;
	stack_choose_method();
	shim.epoch_ns = system_now_ns() - welcome->elapsed_ns;
	shim.pid = (pid_t)syscall(SYS_getpid);
	shim.session++;
	/* So that no epoch that a thread saw in an earlier recording can recur. */
	header_page->slow_path_epoch += (uint64_t)shim.session << 40;
	if (welcome->sample_bytes)
		sampled_blocks_reset();
	ring_writers_start(rings, header_page);
	kernel_traffic_start();
	was_in_recording = true;
	wiped_on_fork.call_marks = &header_page->calls;
	wiped_on_fork.header = header_page;
	return true;
}

bool session_join(int socket, int receive_flags)
{
	static struct welcome welcome; /* off the stack: only one thread joins at a time */
	int fds[WELCOME_FD_COUNT];

	if (!detects_forks || !handshake_receive_welcome(socket, &welcome, fds, receive_flags))
		return false;

	uint64_t signals = system_lock(&wiped_on_fork.lock);
	bool entered = enter(&welcome, fds);

	wiped_on_fork.mode = wanted_mode(wiped_on_fork.header);
	system_unlock(&wiped_on_fork.lock, signals);
	for (int i = 0; i < WELCOME_FD_COUNT; i++)
		syscall(SYS_close, fds[i]);
	return entered;
}

static void rejoin_after_fork(void)
{
	/* The header is the parent's, whose recording is over as soon as it has died. */
	bool follows = was_in_recording && shim.welcome.follow && shim.control->alive == shim.welcome.recorder_tid;

	was_in_recording = false;
	shim.pid = (pid_t)syscall(SYS_getpid);
	ring_writers_start(NULL, header_page);
	producers_after_fork();
	if (!follows || !seccomp_filters_allow_child(CALLS_JOINING))
		return;
	wiped_on_fork.call_marks = &shim.control->calls;
	if (startup_join(shim.welcome.address)) {
		if (linkage.bypass || linkage.has_patched_allocator)
			producer_announce_module(CALLER, _r_debug.r_map, true);
		process_facts_send(CALLER);
		return;
	}
	wiped_on_fork.call_marks = NULL;
	if (shim.control->alive == shim.welcome.recorder_tid)
		shim.control->failed_joins++;
}

static void before_fork(void)
{
	fork_pacing_wait(CALLER);
	if (session_check())
		shim.control->children_started++;
	libunwind_before_fork();
}

/* Joining now rather than at the first allocation comes before the child can sandbox itself. */
static void in_forked_child(void)
{
	libunwind_after_fork();
	session_start();
}

/* This fork runs no handlers. A signal handler may call it, and return to a record whose ring the child lacks. */
HOOK(HOOK_PROCESS, pid_t, _Fork, void)
{
	session_start();
	/* glibc has this function only from 2.34, but a program that looks for it finds the hook. */
	if (!next__Fork)
		return fork();
	before_fork();

	pid_t child = next__Fork();
	KEEP_ERRNO;

	if (child == 0)
		in_forked_child();
	else
		libunwind_after_fork();
	return child;
}

static void set_up(void)
{
	detects_forks = fork_detection_start();
	wiped_on_fork.mode = MODE_OFF;
	pthread_atfork(before_fork, libunwind_after_fork, in_forked_child);
	if (detects_forks)
		startup_begin();
	else if (shim.preloaded)
		system_log("not recording: the kernel has neither MADV_WIPEONFORK nor MADV_DONTFORK", NULL);
}

COLD void session_start_slowly(void)
{
	static bool is_set_up;
	KEEP_ERRNO;

	if (fork_marker)
		fork_detection_check();
	if (shim_mode() != MODE_UNSET)
		return;

	uint64_t signals = system_block_signals();

	if (!is_set_up) {
		linkage_resolve();
		glibc_resolve();
		vdso_clock_gettime = linkage_find(VDSO_CLOCK_GETTIME);
		thread_stack_prepare();
		malloc_hooks_find_wrapper();
	}
	if (atomic_compare_exchange_strong(&wiped_on_fork.mode, &(uint32_t){ MODE_UNSET }, MODE_OFF)) {
		if (is_set_up) {
			rejoin_after_fork();
		} else {
			is_set_up = true;
			set_up();
		}
	}
	system_restore_signals(signals);
}

const char *session_address_for_exec(bool replaces_process)
{
	const struct process_header *header = wiped_on_fork.header;

	/* After vfork nothing may change, so this only looks. */
	if (!header || has_ended(header))
		return NULL;
	return shim.welcome.follow || (replaces_process && syscall(SYS_getpid) == shim.pid) ? shim.welcome.address
	                                                                                    : NULL;
}
