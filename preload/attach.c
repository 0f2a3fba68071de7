#include "preload/attach.h"

#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>

#include "common/protocol/handshake.h"
#include "common/protocol/older_systems.h"
#include "preload/attached/installation.h"
#include "preload/hooks/api.h"
#include "preload/linkage.h"
#include "preload/process_facts.h"
#include "preload/producer.h"
#include "preload/session.h"
#include "preload/system.h"
#include "preload/tunables.h"
#include "preload/unwind/libunwind.h"

enum { WELCOME_WAIT_S = 4, HELPER_STACK_BYTES = 64 << 10, CLOSE_RANGE_UNSHARING = 2 };

/* The process in which an attach is under way. It does not block a child that was forked meanwhile. */
static _Atomic pid_t attaching_pid;

static char deferred_tunables[sizeof(shim.welcome.tunables)];
static _Atomic bool has_deferred_tunables, has_deferred_libunwind, is_loading_libunwind;

static void report(struct attach_arguments *arguments, enum attach_state state)
{
	arguments->state = state;
	syscall(SYS_tgkill, syscall(SYS_getpid), own_thread_id(), arguments->idle_signal);
}

static enum attach_state join_through(int socket, int wait_s, const struct attach_arguments *arguments)
{
	struct pollfd welcome = { .fd = socket, .events = POLLIN };
	struct timespec left = { .tv_sec = wait_s };

	while (syscall(SYS_ppoll, &welcome, 1, &left, NULL, 0) < 0 && errno == EINTR)
		continue;
	if (!arguments->is_accepted)
		return ATTACH_NO_WELCOME;
	return session_join(socket, MSG_DONTWAIT) ? ATTACH_JOINED : ATTACH_NO_RESOURCES;
}

static enum attach_state join_by_connecting(const struct attach_arguments *arguments)
{
	struct sockaddr_un address;
	socklen_t length = handshake_address(arguments->listener, &address);
	int socket = (int)syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	enum attach_state state = ATTACH_NO_SOCKET;

	if (socket < 0)
		return state;
	if (syscall(SYS_connect, socket, &address, length) == 0)
		state = join_through(socket, WELCOME_WAIT_S, arguments);
	syscall(SYS_close, socket);
	return state;
}

struct helper {
	const struct attach_arguments *arguments;
	enum attach_state state;
};

static int run_helper(void *argument)
{
	struct helper *helper = argument;

	/* From Linux 5.9 this leaves the thread an empty table of descriptors, which is its own. */
	syscall(SYS_close_range, 0, ~0u, CLOSE_RANGE_UNSHARING);
	helper->state = join_by_connecting(helper->arguments);
	return 0;
}

/*
 * Another thread could close our descriptors, miss the number that it expects, or pass them to a child. So they are
 * opened by a thread that libc does not know of, while this one waits.
 */
static enum attach_state join_by_helper(const struct attach_arguments *arguments)
{
	enum { FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_VFORK };
	_Alignas(16) char stack[HELPER_STACK_BYTES];
	struct helper helper = { arguments, ATTACH_NO_SOCKET };

	if (arguments->may_start_thread && clone(run_helper, stack + sizeof(stack), FLAGS, &helper) > 0)
		return helper.state;
	return join_by_connecting(arguments);
}

/* For a process that cannot reach a socket of the recorder's. */
static enum attach_state join_by_offering(struct attach_arguments *arguments)
{
	int ends[2];

	if (syscall(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
		arguments->error = errno;
		return ATTACH_NO_SOCKET;
	}
	arguments->socket = ends[1];
	report(arguments, ATTACH_OFFERS_SOCKET);
	syscall(SYS_close, ends[1]);

	enum attach_state state = join_through(ends[0], 0, arguments);

	syscall(SYS_close, ends[0]);
	return state;
}

static void defer_work(void)
{
	if (linkage.other_allocator) {
		process_facts_apply_tunables(shim.welcome.tunables); /* only notes that they have no effect */
	} else if (shim.welcome.tunables[0]) {
		has_deferred_tunables = false;
		memcpy(deferred_tunables, shim.welcome.tunables, sizeof(deferred_tunables));
		tunables_note_deferred(deferred_tunables);
		has_deferred_tunables = true;
	}
	has_deferred_libunwind = shim.welcome.unwinder != UNWINDER_CACHED;
	session_defer_work(has_deferred_tunables || has_deferred_libunwind);
}

static enum attach_state attach(struct attach_arguments *arguments)
{
	/* Waiting could deadlock: this thread may have been stopped while it held the lock. */
	if (wiped_on_fork.lock)
		return ATTACH_BUSY;

	shim.must_not_unlock = !arguments->may_unlock;
	shim.must_not_inspect_sharing = !arguments->may_inspect_sharing;

	enum attach_state state = installation_complete(arguments);

	if (state != ATTACH_RUNNING)
		return state;
	session_start();
	linkage_search_only_first_modules();
	if (session_check())
		return ATTACH_BEING_RECORDED;
	state = arguments->listener[0] ? join_by_helper(arguments) : ATTACH_NO_SOCKET;
	if (state == ATTACH_NO_SOCKET)
		state = join_by_offering(arguments);
	if (state != ATTACH_JOINED)
		return state;
	/* So that the first stack has its runtime's frames already. */
	modules_id_at((uintptr_t)(linkage_find("PyGILState_GetThisThreadState") ?: (void *)_r_debug.r_map->l_ld));
	memcpy(shim.preload_path, arguments->preload_path, sizeof(shim.preload_path) - 1);
	if (!shim.preloaded)
		api_bind_imports();
	shim.has_started = true;
	if (shim.welcome.executable_has_allocator)
		producer_announce_module(CALLER, _r_debug.r_map, false);
	defer_work();
	process_facts_send_first(CALLER);
	installation_describe(CALLER);
	return state;
}

void attach_run(struct attach_arguments *arguments)
{
	installation_bind_imports();

	KEEP_ERRNO;
	pid_t pid = (pid_t)syscall(SYS_getpid);
	enum attach_state state = ATTACH_BUSY;

	if (arguments->version != PROTOCOL_VERSION) {
		state = ATTACH_OTHER_VERSION;
	} else if (atomic_exchange(&attaching_pid, pid) != pid) {
		state = attach(arguments);
		attaching_pid = 0;
	}
	report(arguments, state);
}

/* dlopen is safe in a call from the program's code, but not in one from the loader, libc or the allocator. */
static bool is_from_program(struct caller caller)
{
	return !code_range_holds(linkage.loader, caller.return_address) &&
	       !code_range_holds(linkage.libc, caller.return_address) &&
	       !code_range_holds(linkage.allocator, caller.return_address) && !this_thread.allocator_call;
}

COLD void attach_do_deferred_work(struct caller caller)
{
	KEEP_ERRNO;

	if (atomic_exchange(&has_deferred_tunables, false))
		process_facts_apply_tunables(deferred_tunables);
	if (!session_check())
		has_deferred_libunwind = false;
	/* The hooks stay on their slow path until it is loaded, since only that checks `unrecorded`. */
	if (has_deferred_libunwind && is_from_program(caller) && !atomic_exchange(&is_loading_libunwind, true)) {
		libunwind_load();
		has_deferred_libunwind = is_loading_libunwind = false;
	}
	if (!has_deferred_libunwind)
		session_defer_work(false);
}
