#include "preload/process_facts.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/heap_events.h"
#include "preload/linkage.h"
#include "preload/producer.h"
#include "preload/session.h"
#include "preload/system.h"
#include "preload/tunables.h"

enum { SNAPSHOT_WAIT_MS = 2000, TRACE_WAIT_MS = 60000, LEAK_CHECK_WAITS = 150 };

static void send_tunables(struct caller caller)
{
	struct producer *producer = producer_begin(caller);

	if (!producer)
		return;

	/* Uses the unwinder's scratch space, since the thread's stack may be small. */
	_Static_assert(sizeof(producer->stack.walked) >= TUNABLE_DESCRIPTION_BYTES, "a description fits");
	void *description = producer->stack.walked;
	size_t size = tunables_describe(description, !linkage.other_allocator);

	ring_writer_send(&producer->writer, RECORD_TUNABLES, description, size, NULL);
	producer_end(producer);
}

HOOK(HOOK_PROCESS, int, mallopt, int parameter, int value)
{
	session_start();

	int result = next_mallopt(parameter, value);
	KEEP_ERRNO;

	tunables_note_mallopt(parameter, value, result);
	send_tunables(CALLER);
	return result;
}

void process_facts_apply_tunables(const char *list)
{
	tunables_apply(list, next_mallopt, !linkage.other_allocator);
}

static void wait_for_recorder(struct ring_writer *writer)
{
	bool is_drained = ring_writer_flush(writer, shim.welcome.ends_with_process ? TRACE_WAIT_MS : SNAPSHOT_WAIT_MS);

	for (int waits = 0; !is_drained && shim.control->checks_leaks && waits < LEAK_CHECK_WAITS; waits++)
		is_drained = ring_writer_flush(writer, SNAPSHOT_WAIT_MS);
}

/* A zombie has no memory to look at, so the process waits while the recorder takes its last snapshot. */
NOINLINE static void announce_exit(int status, bool runs_handlers, struct caller caller)
{
	KEEP_ERRNO;
	struct exit_record record = { status & 0xff, cpu_thread_pointer(), caller_sp(CALLER) };
	long pid = wiped_on_fork.header ? syscall(SYS_getpid) : 0;

	/* A child of vfork shares all this with its parent, which lives on. It does not call exit(). */
	if (pid == 0 || (pid != shim.pid && !(pid < 0 && runs_handlers)))
		return;
	send_tunables(caller);

	struct producer *producer = producer_begin(caller);

	if (!producer)
		return;
	if (ring_writer_send(&producer->writer, RECORD_EXIT, &record, sizeof(record), NULL))
		wait_for_recorder(&producer->writer);
	producer_end(producer);
}

static void at_exit(int status, void *argument UNUSED)
{
	__builtin_unwind_init(); /* puts the program's registers on the stack, where the leak check finds them */
	announce_exit(status, true, CALLER);
	KEEP_FRAME();
}

HOOK(HOOK_PROCESS, void, _exit, int status)
{
	if (!next__exit)
		session_start();
	__builtin_unwind_init();
	announce_exit(status, false, CALLER);
	next__exit(status);
}

HOOK(HOOK_PROCESS, void, _Exit, int status)
{
	if (!next__Exit)
		session_start();
	__builtin_unwind_init();
	announce_exit(status, false, CALLER);
	next__Exit(status);
}

HOOK(HOOK_PROCESS, int, pthread_setname_np, pthread_t thread, const char *name)
{
	session_start();

	/* Before glibc 2.34 this is in libpthread, which may be loaded late or never. */
	if (!next_pthread_setname_np)
		next_pthread_setname_np = linkage_find("pthread_setname_np");

	int error = next_pthread_setname_np ? next_pthread_setname_np(thread, name) : ENOSYS;

	if (error == 0)
		producers_name_thread(CALLER, (uintptr_t)thread, name);
	return error;
}

void process_facts_send(struct caller caller)
{
	if (linkage.other_allocator)
		producer_send(caller, RECORD_ALLOCATOR, NULL, 0, linkage.other_allocator->l_name);
	if (linkage.bypass)
		producer_send(caller, RECORD_BYPASSED, NULL, 0, linkage.bypass->l_name);
	send_tunables(caller);
}

void process_facts_send_first(struct caller caller)
{
	static bool has_exit_handler;
	const char *(*default_suppressions)(void) = linkage_find("__lsan_default_suppressions");

	heap_events_find_usable_size();
	process_facts_send(caller);
	if (default_suppressions)
		producer_send(caller, RECORD_SUPPRESSIONS, NULL, 0, default_suppressions());
	/* Registered before the loader's own handler, it runs after every destructor. */
	if (!has_exit_handler) {
		this_thread.unrecorded = true;
		has_exit_handler = on_exit(at_exit, NULL) == 0;
		this_thread.unrecorded = false;
	}
}
