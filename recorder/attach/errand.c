#include "recorder/attach/errand.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/base/procfs.h"

/* The orders lie above the stack. That is over 1 MiB, so the shim never takes it for part of the thread's own. */
enum { ORDERS_BYTES = 4096, STACK_BYTES = ERRAND_BYTES - ORDERS_BYTES };

_Static_assert(sizeof(struct attach_orders) <= ORDERS_BYTES, "the orders fit their page");

struct progress {
	struct errand *errand;
	struct span mapping;
	struct attach_orders orders;
	/* What went wrong while the thread stayed in our hands. */
	struct xt_error setback;
};

static bool map_memory(const struct progress *progress, struct span span, int protection, int flags, int64_t *result,
                       struct xt_error *err)
{
	uint64_t arguments[6] = { span.start, span.end - span.start, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags,
		                  -1 };

	return ptracee_system_call(progress->errand->tracee, SYS_mmap, arguments, result, err);
}

static bool unmap(const struct progress *progress, struct xt_error *err)
{
	struct span span = progress->mapping;
	int64_t result;

	return ptracee_system_call(progress->errand->tracee, SYS_munmap,
	                           (uint64_t[6]){ span.start, span.end - span.start }, &result, err);
}

/* A process with one thread has nobody to disturb, and may count on having no second one. */
static bool has_other_threads(pid_t pid)
{
	uint64_t count;

	return procfs_status_number(pid, "Threads", &count) && count > 1;
}

static bool write_orders(struct progress *progress, uint64_t address)
{
	const struct errand *errand = progress->errand;
	const struct ptracee *tracee = errand->tracee;

	progress->orders = (struct attach_orders){
		.version = PROTOCOL_VERSION,
		.idle_signal = tracee->idle_signal,
		.frame = tracee->frame,
		.system_call = tracee->system_call,
		.mapping = address - STACK_BYTES,
		.mapping_bytes = ERRAND_BYTES,
		.may_start_thread = errand->may_start_thread && has_other_threads(tracee->target->pid),
	};
	memcpy(progress->orders.listener, errand->greeter->name, sizeof(progress->orders.listener));
	return target_write(tracee->target, address, &progress->orders, sizeof(progress->orders));
}

static bool follow_shim(struct progress *progress, uint64_t address, struct xt_error *err)
{
	struct ptracee *tracee = progress->errand->tracee;
	struct attach_orders *orders = &progress->orders;
	bool has_taken_offer = false;
	int64_t result;

	while (orders->state == ATTACH_RUNNING || orders->state == ATTACH_OFFERS_SOCKET) {
		if (!ptracee_run_to_report(tracee, err))
			return false;
		if (!target_read(tracee->target, address, orders, sizeof(*orders)))
			return failure(err, "it exited meanwhile");
		if (orders->state == ATTACH_OFFERS_SOCKET && !has_taken_offer) {
			greeter_take_offer(progress->errand->greeter, tracee->tid, orders->socket);
			has_taken_offer = true;
		}
	}
	return ptracee_run_to_frame(tracee, &result, err);
}

static bool run_shim(struct progress *progress, struct xt_error *err)
{
	struct errand *errand = progress->errand;
	uint64_t orders = progress->mapping.end - ORDERS_BYTES;

	if ((!errand->entry && !installation_write(errand->installation, errand->tracee->target)) ||
	    !write_orders(progress, orders)) {
		error_set(&progress->setback, "cannot write to its memory: %m");
		return unmap(progress, err);
	}
	errand->greeter->orders = orders;

	bool is_back =
		ptracee_jump(errand->tracee, errand->entry ?: errand->installation->entry, orders, orders, err) &&
		follow_shim(progress, orders, err);

	errand->greeter->orders = 0;
	return is_back;
}

static void note_no_memory(struct progress *progress, int64_t result)
{
	error_set(&progress->setback, "it cannot map memory for loading xtrack's library: %s", strerror((int)-result));
}

/* The code is never writable and executable at once, which systemd's MemoryDenyWriteExecute would forbid. */
static bool map_and_run_shim(struct progress *progress, struct xt_error *err)
{
	struct errand *errand = progress->errand;
	const struct installation *plan = errand->installation;
	struct span wanted = errand->entry ? (struct span){ 0, ERRAND_BYTES }
	                                   : (struct span){ plan->start, plan->end + ERRAND_BYTES };
	int64_t result;

	if (!map_memory(progress, wanted, PROT_READ | PROT_WRITE, 0, &result, err))
		return false;
	if (result < 0) {
		note_no_memory(progress, result);
		return true;
	}
	progress->mapping = (struct span){ result, result + (wanted.end - wanted.start) };
	if (errand->entry)
		return run_shim(progress, err);
	if (progress->mapping.start != wanted.start) {
		errand->obstacle = "found the addresses for xtrack's library taken";
		return unmap(progress, err);
	}
	if (!map_memory(progress, (struct span){ plan->start, plan->code_end }, PROT_READ | PROT_EXEC, MAP_FIXED,
	                &result, err))
		return false;
	if (result >= 0)
		return run_shim(progress, err);
	note_no_memory(progress, result);
	return unmap(progress, err);
}

static void explain(const struct progress *progress, struct xt_error *err)
{
	const struct greeter *greeter = progress->errand->greeter;
	enum attach_state state = progress->orders.state;
	int error = progress->orders.error;

	if (progress->setback.text[0])
		*err = progress->setback;
	else if (greeter->has_failed)
		*err = greeter->failure;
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

enum outcome errand_run(struct errand *errand, struct xt_error *err)
{
	struct progress progress = { .errand = errand };

	if (!map_and_run_shim(&progress, err) || !ptracee_restore(errand->tracee, err))
		return FAILED;
	ptracee_release(errand->tracee);
	if (progress.orders.state == ATTACH_JOINED)
		return INJECTED;
	if (progress.orders.state == ATTACH_BUSY)
		errand->obstacle = "found another xtrack at work";
	if (errand->obstacle)
		return NOT_YET;
	explain(&progress, err);
	return FAILED;
}
