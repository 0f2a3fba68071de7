#include "recorder/inject/errand.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/escape.h"
#include "common/protocol.h"
#include "recorder/inject/stub.h"

/* The stub's mapping, from the bottom. The code cannot be written, so it also guards the stack. */
enum { CODE_BYTES = 4096, STACK_BYTES = 256 << 10, ORDERS_BYTES = 8192 };
enum { ORDERS_AT = CODE_BYTES + STACK_BYTES, MAPPING_BYTES = ORDERS_AT + ORDERS_BYTES };
enum { DEFAULT_MXCSR = 0x1f80, STUB_LOCALS_BYTES = 16 };

_Static_assert(sizeof(struct stub_orders) <= ORDERS_BYTES, "the orders fit their pages");

struct errand {
	struct ptracee *tracee;
	const struct injection *injection;
	const struct mapped_file *shim;
	struct stub_orders orders;
	struct user_regs_struct replaced_open, before_probe;
	bool is_replacing_open, is_probing;
	bool has_given_up, has_started;
	/* The first thing that went wrong while the thread stayed in our hands. It still runs to its end. */
	struct xt_error setback;
};

#define note_setback(errand, ...) ((errand)->setback.text[0] ? (void)0 : error_set(&(errand)->setback, __VA_ARGS__))

static const char *describe_refusal(int64_t result)
{
	switch (result) {
	case ATTACH_OTHER_VERSION:
		return "it has loaded the library of another release of xtrack; use that release, or restart it";
	case ATTACH_BEING_RECORDED:
		return "another xtrack is already recording it";
	case ATTACH_NO_RESOURCES:
		return "it is out of file descriptors or address space";
	default:
		return "it did not receive the recorder's buffers; it may be out of file descriptors";
	}
}

static void note_load_failure(struct errand *errand, uint64_t message)
{
	char text[512] = "";

	for (size_t i = 0; i + 1 < sizeof(text); i++)
		if (!target_read(errand->tracee->target, message + i, &text[i], 1) || !text[i])
			break;

	char *escaped = escape_text(text);

	note_setback(errand, "it cannot load xtrack's library: %s", escaped);
	free(escaped);
}

static void send_welcome(struct errand *errand, int their_socket)
{
	const struct injection *injection = errand->injection;
	int socket = target_take_descriptor(errand->tracee->target, errand->tracee->tid, their_socket);
	struct xt_error err;

	if (socket < 0) {
		note_setback(errand, "pidfd_getfd: %m");
		return;
	}
	if (!injection->welcome(injection->context, socket, &err))
		note_setback(errand, "%s", err.text);
	close(socket);
}

static void take_report(struct errand *errand, const struct user_regs_struct *call)
{
	enum stub_report report = call->rdi;
	int64_t value = (int64_t)call->rsi;

	errand->is_probing = report == STUB_PROBING;
	if (report == STUB_PROBING || report == STUB_PROBED)
		errand->before_probe = *call;
	else if (report == STUB_LOAD_FAILED)
		note_load_failure(errand, value);
	else if (value < 0)
		note_setback(errand, "%s", describe_refusal(value));
	else if (report == STUB_OPENED)
		send_welcome(errand, (int)value);
	else
		errand->has_started = true;
}

static bool write_part(int fd, const struct mapped_file *file, size_t start, size_t end)
{
	for (ssize_t written; start < end; start += written)
		if ((written = pwrite(fd, file->data + start, end - start, (off_t)start)) <= 0)
			return false;
	return true;
}

static void fill_library(struct errand *errand, int64_t their_file)
{
	const struct mapped_file *shim = errand->shim;

	if (their_file < 0) {
		note_setback(errand, "it cannot create a memfd for xtrack's library: %s", strerror((int)-their_file));
		return;
	}

	int fd = target_take_descriptor(errand->tracee->target, errand->tracee->tid, (int)their_file);

	/* The magic number goes last, so that the loader rejects a copy that was cut short. */
	if (fd < 0 || !write_part(fd, shim, SELFMAG, shim->size) || !write_part(fd, shim, 0, SELFMAG))
		note_setback(errand, "cannot hand it xtrack's library: %m");
	if (fd >= 0)
		close(fd);
}

static bool opens_library(const struct errand *errand, const struct user_regs_struct *call)
{
	char path[sizeof(errand->orders.library)];
	size_t size = strlen(errand->orders.library) + 1;

	return call->orig_rax == SYS_openat && target_read(errand->tracee->target, call->rsi, path, size) &&
	       memcmp(path, errand->orders.library, size) == 0;
}

/*
 * The loader's open of the shim becomes a memfd_create, and we fill the file. So the target needs neither our mount
 * namespace, nor access to our path, nor a /proc.
 */
static bool replace_open(struct errand *errand, struct user_regs_struct call, struct xt_error *err)
{
	const char *library = errand->orders.library;

	errand->replaced_open = call;
	errand->is_replacing_open = true;
	call.orig_rax = SYS_memfd_create;
	call.rdi = call.rsi + (basename(library) - library);
	call.rsi = MFD_CLOEXEC;
	return ptracee_set_registers(errand->tracee, &call, err);
}

static bool finish_open(struct errand *errand, int64_t result, struct xt_error *err)
{
	errand->is_replacing_open = false;
	errand->replaced_open.rax = result;
	fill_library(errand, result);
	return ptracee_set_registers(errand->tracee, &errand->replaced_open, err);
}

/* glibc's malloc holds nothing and has changed nothing when it first waits, so the call can be abandoned there. */
static bool give_up(struct errand *errand, struct xt_error *err)
{
	errand->is_probing = false;
	errand->has_given_up = true;
	errand->before_probe.rip = errand->before_probe.rsi;
	return ptracee_set_registers(errand->tracee, &errand->before_probe, err);
}

static uint64_t address_in_target(const struct errand *errand, const uint8_t *label)
{
	return errand->orders.mapping + (label - stub_code);
}

static bool attend(struct errand *errand, const struct system_call_stop *stop, struct xt_error *err)
{
	const struct user_regs_struct *call = &stop->registers;

	if (!stop->is_entry)
		return !errand->is_replacing_open || finish_open(errand, (int64_t)call->rax, err);
	if (call->rip == address_in_target(errand, stub_reported)) {
		take_report(errand, call);
		/* Redirecting takes hundreds of mprotect calls, and two stops for each would multiply the pause. */
		if (call->rdi == STUB_OPENED && (int64_t)call->rsi >= 0 && errand->tracee->idle_signal)
			return ptracee_run_to_signal(errand->tracee, address_in_target(errand, stub_signalled), err);
	}
	if (errand->is_probing && call->orig_rax == SYS_futex && (call->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT)
		return give_up(errand, err);
	return !opens_library(errand, call) || replace_open(errand, *call, err);
}

static bool run_stub(struct errand *errand, struct xt_error *err)
{
	uint64_t orders = errand->orders.mapping + ORDERS_AT;
	struct system_call_stop stop;

	if (!ptracee_jump(errand->tracee, errand->orders.mapping, orders - STUB_LOCALS_BYTES, orders, err))
		return false;
	do {
		if (!ptracee_advance(errand->tracee, &stop, err) || !attend(errand, &stop, err))
			return false;
	} while (!ptracee_is_at_frame(errand->tracee, &stop));
	return true;
}

static bool map_memory(struct errand *errand, uint64_t address, size_t size, int protection, int64_t *result,
                       struct xt_error *err)
{
	uint64_t flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);

	if (!ptracee_system_call(errand->tracee, SYS_mmap, (uint64_t[6]){ address, size, protection, flags, -1 },
	                         result, err))
		return false;
	if (*result < 0)
		note_setback(errand, "it cannot map memory for loading xtrack's library: %s", strerror((int)-*result));
	return true;
}

static bool write_stub(struct errand *errand)
{
	const struct target *target = errand->tracee->target;
	const struct stub_orders *orders = &errand->orders;

	if (target_write(target, orders->mapping, stub_code, stub_code_end - stub_code) &&
	    target_write(target, orders->mapping + ORDERS_AT, orders, sizeof(*orders)))
		return true;
	note_setback(errand, "cannot write to its memory: %m");
	return false;
}

/* The code is never writable and executable at once, which systemd's MemoryDenyWriteExecute would forbid. */
static bool map_and_run_stub(struct errand *errand, struct xt_error *err)
{
	int64_t mapping, result;

	if (!map_memory(errand, 0, MAPPING_BYTES, PROT_READ | PROT_WRITE, &mapping, err))
		return false;
	if (mapping < 0)
		return true;
	errand->orders.mapping = mapping;
	if (!map_memory(errand, mapping, CODE_BYTES, PROT_READ | PROT_EXEC, &result, err))
		return false;
	if (result >= 0 && write_stub(errand))
		return run_stub(errand, err);
	return ptracee_system_call(errand->tracee, SYS_munmap, (uint64_t[6]){ mapping, MAPPING_BYTES }, &result, err);
}

enum outcome errand_run(struct ptracee *tracee, const struct atlas *atlas, const struct injection *injection,
                        const struct mapped_file *shim, struct xt_error *err)
{
	struct errand errand = {
		.tracee = tracee,
		.injection = injection,
		.shim = shim,
		.orders = { .libc = atlas->libc,
		            .frame = tracee->frame,
		            .mapping_bytes = MAPPING_BYTES,
		            .dlopen_flags = RTLD_NOW | (atlas->has_shim ? RTLD_NOLOAD : 0),
		            .protocol_version = PROTOCOL_VERSION,
		            .idle_signal = tracee->idle_signal,
		            .default_mxcsr = DEFAULT_MXCSR,
		            .open_symbol = ATTACH_OPEN_SYMBOL,
		            .start_symbol = ATTACH_START_SYMBOL },
	};

	/* A shim that is there already answers to its soname, wherever it came from. */
	snprintf(errand.orders.library, sizeof(errand.orders.library), "%s",
	         atlas->has_shim ? basename(injection->shim_path) : injection->shim_path);
	if (!map_and_run_stub(&errand, err) || !ptracee_restore(tracee, err))
		return FAILED;
	ptracee_release(tracee);
	if (errand.has_started || errand.has_given_up)
		return errand.has_started ? INJECTED : NOT_YET;
	*err = errand.setback;
	return FAILED;
}
