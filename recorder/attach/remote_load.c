#include "recorder/attach/remote_load.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/base/procfs.h"

/* The arguments lie above the stack. That is over 1 MiB, so the shim never takes it for part of the thread's own. */
enum { ARGUMENTS_BYTES = 4096, STACK_BYTES = REMOTE_STACK_BYTES - ARGUMENTS_BYTES };

_Static_assert(sizeof(struct attach_arguments) <= ARGUMENTS_BYTES, "the arguments fit their page");

struct progress {
	struct remote_load *load;
	struct address_range mapping;
	struct attach_arguments arguments;
	/* What went wrong while the thread stayed stopped. */
	struct xt_error failure_cause;
};

static bool map_memory(const struct progress *progress, struct address_range range, int protection, int flags,
                       int64_t *result, struct xt_error *err)
{
	uint64_t arguments[6] = { range.start, range.end - range.start, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags,
		                  -1 };

	return stopped_thread_system_call(progress->load->stopped, SYS_mmap, arguments, result, err);
}

static bool unmap(const struct progress *progress, struct xt_error *err)
{
	struct address_range range = progress->mapping;
	int64_t result;

	return stopped_thread_system_call(progress->load->stopped, SYS_munmap,
	                                  (uint64_t[6]){ range.start, range.end - range.start }, &result, err);
}

/* A process with one thread has nobody to disturb, and may count on having no second one. */
static bool has_other_threads(pid_t pid)
{
	uint64_t count;

	return procfs_status_number(pid, "Threads", &count) && count > 1;
}

static bool write_arguments(struct progress *progress, uint64_t address)
{
	const struct remote_load *load = progress->load;
	const struct stopped_thread *stopped = load->stopped;

	progress->arguments = (struct attach_arguments){
		.version = PROTOCOL_VERSION,
		.idle_signal = stopped->idle_signal,
		.frame = stopped->frame,
		.system_call = stopped->libc.system_call,
		.mapping = address - STACK_BYTES,
		.mapping_bytes = REMOTE_STACK_BYTES,
		.may_start_thread = !load->forbidden.helper_thread && has_other_threads(stopped->target->pid),
		.may_unlock = !load->forbidden.munlock,
		.may_inspect_sharing = !load->forbidden.sharing,
	};
	memcpy(progress->arguments.listener, load->server->name, sizeof(progress->arguments.listener));
	const char *preload_path = load->server->injection->shim_path;

	if (!load->forbidden.new_program && strlen(preload_path) < PRELOAD_PATH_BYTES && !strpbrk(preload_path, ":;$"))
		stpcpy(progress->arguments.preload_path, preload_path);
	return target_write(stopped->target, address, &progress->arguments, sizeof(progress->arguments));
}

static bool follow_shim(struct progress *progress, uint64_t address, struct xt_error *err)
{
	struct stopped_thread *stopped = progress->load->stopped;
	struct attach_arguments *arguments = &progress->arguments;
	bool has_taken_offer = false;
	int64_t result;

	while (arguments->state == ATTACH_RUNNING || arguments->state == ATTACH_OFFERS_SOCKET) {
		if (!stopped_thread_run_to_report(stopped, err))
			return false;
		if (!target_read(stopped->target, address, arguments, sizeof(*arguments)))
			return stopped_thread_explain_end(stopped, err);
		if (arguments->state == ATTACH_OFFERS_SOCKET && !has_taken_offer) {
			welcome_server_take_offer(progress->load->server, stopped->tid, arguments->socket);
			has_taken_offer = true;
		}
	}
	return stopped_thread_run_to_frame(stopped, &result, err);
}

static bool run_shim(struct progress *progress, struct xt_error *err)
{
	struct remote_load *load = progress->load;
	uint64_t arguments = progress->mapping.end - ARGUMENTS_BYTES;

	if ((!load->entry && !install_plan_write(load->plan, load->stopped->target, load->stopped->tid)) ||
	    !write_arguments(progress, arguments)) {
		error_set(&progress->failure_cause, "cannot write to its memory: %m");
		return unmap(progress, err);
	}
	load->server->arguments = arguments;

	bool is_back =
		stopped_thread_jump(load->stopped, load->entry ?: load->plan->entry, arguments, arguments, err) &&
		follow_shim(progress, arguments, err);

	load->server->arguments = 0;
	return is_back;
}

static void note_no_memory(struct progress *progress, int64_t result)
{
	error_set(&progress->failure_cause, "it cannot map memory for loading xtrack's library: %s",
	          strerror((int)-result));
}

/* The code is never writable and executable at once, which systemd's MemoryDenyWriteExecute would forbid. */
static bool map_and_run_shim(struct progress *progress, struct xt_error *err)
{
	struct remote_load *load = progress->load;
	const struct install_plan *plan = load->plan;
	struct address_range wanted = load->entry
	                                      ? (struct address_range){ 0, REMOTE_STACK_BYTES }
	                                      : (struct address_range){ plan->start, plan->end + REMOTE_STACK_BYTES };
	int64_t result;

	if (!map_memory(progress, wanted, PROT_READ | PROT_WRITE, 0, &result, err))
		return false;
	if (result < 0) {
		note_no_memory(progress, result);
		return true;
	}
	progress->mapping = (struct address_range){ result, result + (wanted.end - wanted.start) };
	if (load->entry)
		return run_shim(progress, err);
	if (progress->mapping.start != wanted.start) {
		load->obstacle = "found the addresses for xtrack's library taken";
		return unmap(progress, err);
	}
	if (!map_memory(progress, (struct address_range){ plan->start, plan->code_end }, PROT_READ | PROT_EXEC,
	                MAP_FIXED, &result, err))
		return false;
	if (result >= 0)
		return run_shim(progress, err);
	note_no_memory(progress, result);
	return unmap(progress, err);
}

static void explain(const struct progress *progress, struct xt_error *err)
{
	const struct welcome_server *server = progress->load->server;
	enum attach_state state = progress->arguments.state;
	int error = progress->arguments.error;

	if (progress->failure_cause.text[0])
		*err = progress->failure_cause;
	else if (server->has_failed)
		*err = server->failure;
	else if (state == ATTACH_OTHER_VERSION)
		error_set(err, OTHER_RELEASE_MESSAGE);
	else if (state == ATTACH_BEING_RECORDED)
		error_set(err, "another xtrack is already recording it");
	else if (state == ATTACH_CANNOT_PATCH)
		error_set(err, "its allocator's code cannot be replaced (mremap: %s); start it under xtrack instead",
		          strerror(error));
	else if (state == ATTACH_NO_SOCKET && error != EMFILE && error != ENFILE)
		error_set(err, "it cannot make a socket: %s; start it under xtrack instead", strerror(error));
	else if (state == ATTACH_NO_WELCOME)
		error_set(err, "it did not receive the recorder's buffers");
	else
		error_set(err, "it is out of file descriptors or address space");
}

enum outcome remote_load_run(struct remote_load *load, struct xt_error *err)
{
	struct progress progress = { .load = load };

	if (!map_and_run_shim(&progress, err) || !stopped_thread_restore(load->stopped, err))
		return FAILED;
	stopped_thread_release(load->stopped);
	if (progress.arguments.state == ATTACH_JOINED)
		return INJECTED;
	if (progress.arguments.state == ATTACH_BUSY)
		load->obstacle = "found another xtrack at work";
	if (load->obstacle)
		return NOT_YET;
	explain(&progress, err);
	return FAILED;
}
