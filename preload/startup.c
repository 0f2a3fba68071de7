#include "preload/startup.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/protocol/handshake.h"
#include "common/protocol/preload_env.h"
#include "preload/linkage.h"
#include "preload/own_recorder.h"
#include "preload/process_facts.h"
#include "preload/producer.h"
#include "preload/runtimes/python.h"
#include "preload/session.h"
#include "preload/system.h"
#include "preload/unwind/libunwind.h"

extern long *__libc_stack_end;

static enum obstacle own_obstacle;

/* The kernel's own vectors: libc may not have set `environ` yet when the first hook runs. */
static char **initial_arguments(void)
{
	return (char **)(__libc_stack_end + 1);
}

static char **environment(void)
{
	return environ ? environ : initial_arguments() + *__libc_stack_end + 1;
}

static bool send_hello(int socket, const char *recorder, struct hello *hello)
{
	size_t size = offsetof(struct hello, text) + strlen(hello->text) + 1;

	hello->version = PROTOCOL_VERSION;
	if (recorder)
		memcpy(hello->token, handshake_token(recorder), TOKEN_LENGTH);
	return syscall(SYS_sendto, socket, hello, size, MSG_NOSIGNAL, NULL, 0) == (long)size;
}

/* Read once, before the program can rewrite its arguments. */
static struct hello *join_hello(void)
{
	static struct hello hello = { .kind = HELLO_JOIN };
	size_t length = 0;

	if (hello.version != 0 || !shim.preloaded)
		return &hello;
	for (char **argument = initial_arguments(); *argument && length < sizeof(hello.text) - 2; argument++) {
		if (length > 0)
			hello.text[length++] = ' ';

		size_t count = strnlen(*argument, sizeof(hello.text) - 1 - length);

		memcpy(hello.text + length, *argument, count);
		length += count;
	}
	return &hello;
}

static bool join_through(int socket, const char *recorder)
{
	if (socket < 0)
		return false;

	bool joined = send_hello(socket, recorder, join_hello()) && session_join(socket, 0);

	syscall(SYS_close, socket);
	return joined;
}

/* An abstract socket belongs to a network namespace. From another one, the recorder is asked for one with a path. */
int startup_connect(const char *recorder)
{
	enum { WAIT_US = 10000, MAX_WAITS = 500 };
	struct shared_control *control = shim.control;
	int socket = handshake_connect(recorder);

	if (socket >= 0 || errno != ECONNREFUSED || !control)
		return socket;
	uint32_t request = ++control->socket_requests, answers;

	shared_control_wake_recorder(control);
	for (int waits = 0; (int32_t)((answers = control->socket_answers) - request) < 0 && waits < MAX_WAITS &&
	                    !control->has_closed_sockets && control->alive == shim.welcome.recorder_tid;
	     waits++)
		system_wait(&control->socket_answers, answers, WAIT_US);
	return handshake_connect(recorder);
}

bool startup_join(const char *recorder)
{
	return join_through(startup_connect(recorder), recorder);
}

void startup_report_untraceable(const char *recorder, const char *program, enum obstacle obstacle, bool replaces_sender)
{
	struct hello hello = { .kind = HELLO_UNTRACEABLE, .obstacle = obstacle, .replaces_sender = replaces_sender };
	int socket = startup_connect(recorder);

	if (socket < 0)
		return;
	strncpy(hello.text, program, sizeof(hello.text) - 1);
	send_hello(socket, recorder, &hello);
	syscall(SYS_close, socket);
}

/* With --no-follow, even those that system() starts must not get the shim. */
static void leave_environment(void)
{
	char **variables = environment();
	struct preload_edit edit = { variables, linkage.own_path, NULL };
	char **room = system_allocate(preload_edit_size(&edit) * sizeof(*room));

	/* The edit only shortens the list, so it fits where the old one is. */
	for (char **entry = room ? preload_edit_apply(&edit, room) : variables; (*variables++ = *entry++);)
		continue;
}

/* What whoever started this program could not see, or did not look for. */
static enum obstacle obstacle_within(void)
{
	if (linkage_find("__sanitizer_get_heap_size"))
		return OBSTACLE_SANITIZER;
	return obstacle_is_valgrind(environment()) ? OBSTACLE_VALGRIND : OBSTACLE_NONE;
}

/* Not from the first hook: a sanitizer calls that while it starts, before its wrappers of libc work. */
static void report_obstacle(void)
{
	const char *recorder = environment_value(environment(), RECORDER_VARIABLE);

	if (recorder && handshake_is_valid(recorder))
		startup_report_untraceable(recorder, initial_arguments()[0] ?: "", own_obstacle, true);
	else if (environment_value(environment(), OUTPUT_VARIABLE))
		system_log("not recording: ", own_obstacle == OBSTACLE_VALGRIND ? "valgrind" : "a sanitizer",
		           " brings its own malloc", NULL);
}

void startup_begin(void)
{
	if (!shim.preloaded || (own_obstacle = obstacle_within()) != OBSTACLE_NONE)
		return;

	const char *recorder = environment_value(environment(), RECORDER_VARIABLE);
	const char *debug = environment_value(environment(), "XTRACK_DEBUG");
	bool has_recorder = recorder && handshake_is_valid(recorder);

	bool joined = has_recorder ? startup_join(recorder) : join_through(own_recorder_start(environment()), NULL);

	if (debug && *debug && strcmp(debug, "0") != 0)
		system_log("debug: shim: ", initial_arguments()[0] ?: "", joined ? " joined" : " found no recorder",
		           "; malloc is from ", linkage.other_allocator ? linkage.other_allocator->l_name : "glibc",
		           NULL);
	if (has_recorder)
		memcpy(shim.first_recorder, recorder, sizeof(shim.first_recorder));
	else
		process_facts_apply_tunables(environment_value(environment(), "XTRACK_TUNABLES"));
	/* Also without a recorder: one that attaches later could not do this safely. */
	linkage_redirect();
	if (joined && !shim.welcome.follow)
		leave_environment();
}

/* So that they are patched before the program runs. Another library's waits until it is seen to map memory. */
static void announce_allocators(void)
{
	struct elf_image image;

	producer_announce_module(CALLER, _r_debug.r_map, true);
	if (wiped_on_fork.header && elf_image_at(&image, linkage_find("GC_malloc"))) {
		link_map_being_loaded = image.map;
		producer_announce_module(CALLER, image.map, true);
		link_map_being_loaded = NULL;
	}
}

/* This is outside the loader's and the allocator's own calls, so more is allowed here than in the first hook. */
__attribute__((constructor)) static void finish_starting(void)
{
	KEEP_ERRNO;

	session_start();
	if (own_obstacle != OBSTACLE_NONE)
		report_obstacle();
	if (wiped_on_fork.header && shim.welcome.unwinder != UNWINDER_CACHED)
		libunwind_load();
	if (shim.welcome.unpools)
		python_keep_own_allocator();
	if (shim.session == 1)
		producer_send(CALLER, RECORD_SEEN_FROM_START, NULL, 0, "");
	announce_allocators();
	process_facts_send_first(CALLER);
	shim.has_started = true;
}
