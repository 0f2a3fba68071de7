#include "recorder/attach/target.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ptrace.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "common/protocol/affix.h"
#include "common/protocol/older_systems.h"
#include "recorder/pagemap.h"

enum { PIDFD_OF_THREAD = O_EXCL }; /* PIDFD_THREAD, from Linux 6.9 */
enum { YAMA_DESCENDANTS_ONLY = 1, YAMA_ADMIN_ONLY, YAMA_NOBODY };

bool target_explain_denial(const struct target *target, struct xt_error *err)
{
	uint64_t owner;
	int scope = procfs_ptrace_scope();

	if (scope == YAMA_NOBODY)
		return failure(err,
		               "no permission: kernel.yama.ptrace_scope is 3, which forbids ptrace until a reboot");
	if (procfs_status_number(target->pid, "Uid", &owner) && owner != getuid())
		return failure(err, "no permission: it belongs to user %lu; run xtrack as root or with CAP_SYS_PTRACE",
		               (unsigned long)owner);
	if (scope >= YAMA_DESCENDANTS_ONLY)
		return failure(err,
		               "no permission: kernel.yama.ptrace_scope is %d; set it to 0, or run xtrack as root or "
		               "with CAP_SYS_PTRACE",
		               scope);
	return failure(err, "no permission: run xtrack as root or with CAP_SYS_PTRACE (in a container, add that "
	                    "capability)");
}

static bool explain_errno(const struct target *target, const char *file, struct xt_error *err)
{
	if (errno == EACCES || errno == EPERM)
		return target_explain_denial(target, err);
	if (errno == ENOENT || errno == ESRCH)
		return failure(err, "it has exited, or is a kernel thread");
	return failure(err, "/proc/%d/%s: %m", target->pid, file);
}

static bool inspect_executable(struct target *target, struct xt_error *err)
{
	size_t size;
	AUTO_FREE Elf64_auxv_t *vector = (Elf64_auxv_t *)procfs_read(target->pid, "auxv", &size);
	bool is_64_bit = false;

	if (!vector)
		return explain_errno(target, "auxv", err);
	for (size_t i = 0; i < size / sizeof(*vector); i++) {
		is_64_bit |= vector[i].a_type == AT_PHENT && vector[i].a_un.a_val == sizeof(Elf64_Phdr);
		target->has_interpreter |= vector[i].a_type == AT_BASE && vector[i].a_un.a_val;
	}
	target->is_in_exec = size < sizeof(*vector) || vector[0].a_type == AT_NULL;
	return is_64_bit || target->is_in_exec ||
	       failure(err, "it is a 32-bit program, and xtrack traces only 64-bit ones");
}

bool target_open(struct target *target, pid_t pid, struct xt_error *err)
{
	uint64_t process;

	*target = (struct target){ .pid = pid, .memory = -1 };
	if (pid == getpid())
		return failure(err, "that is xtrack itself");
	if (!procfs_status_number(pid, "Tgid", &process))
		return failure(err, "no such process");
	if (process != (uint64_t)pid)
		return failure(err, "that is a thread of process %d; use --pid %d", (int)process, (int)process);
	if (!procfs_live_task(pid))
		return failure(err, "it has exited (a zombie), or is a kernel thread");
	target->memory = procfs_open(pid, "mem", O_RDWR);
	if (target->memory < 0)
		return explain_errno(target, "mem", err);
	return inspect_executable(target, err);
}

void target_close(struct target *target)
{
	close_if_open(&target->memory);
}

/* An address that is merely unmapped gives an error instead. */
bool target_is_stale(const struct target *target)
{
	char byte;

	return pread(target->memory, &byte, 1, 0) == 0;
}

bool target_read(const struct target *target, uint64_t address, void *data, size_t size)
{
	return pread(target->memory, data, size, (off_t)address) == (ssize_t)size;
}

bool target_write(const struct target *target, uint64_t address, const void *data, size_t size)
{
	return pwrite(target->memory, data, size, (off_t)address) == (ssize_t)size;
}

static bool write_through_thread(pid_t pid, pid_t tid, uint64_t address, const void *data, size_t size)
{
	AUTO_CLOSE int memory = procfs_open_thread(pid, tid, "mem", O_WRONLY);

	return pwrite(memory, data, size, (off_t)address) == (ssize_t)size;
}

static bool write_word_by_word(const struct target *target, pid_t tid, uint64_t address, const uint8_t *data,
                               size_t size)
{
	for (size_t done = 0, count; done < size; done += count) {
		uint64_t word, skipped = (address + done) % sizeof(word), at = address + done - skipped;

		count = MIN(sizeof(word) - skipped, size - done);
		if (count < sizeof(word) && !target_read(target, at, &word, sizeof(word)))
			return false;
		memcpy((uint8_t *)&word + skipped, data + done, count);
		if (ptrace(PTRACE_POKETEXT, tid, at, word) != 0)
			return false;
	}
	return true;
}

/* The three ways are for the kernel's proc_mem.force_override: always, ptrace and never. */
bool target_write_code(const struct target *target, pid_t stopped_tid, uint64_t address, const void *data, size_t size)
{
	return target_write(target, address, data, size) ||
	       (stopped_tid && !target_is_stale(target) &&
	        (write_through_thread(target->pid, stopped_tid, address, data, size) ||
	         write_word_by_word(target, stopped_tid, address, data, size)));
}

bool target_read_thread(const struct target *target, pid_t tid, struct target_thread *thread)
{
	AUTO_FREE char *status = procfs_read_thread(target->pid, tid, "status");

	if (!status)
		return false;
	*thread = (struct target_thread){
		.tid = tid,
		.tracer = atoi(procfs_field(status, "TracerPid")),
		.state = *procfs_field(status, "State"),
		.has_shadow_stack = starts_with(procfs_field(status, "x86_Thread_features"), "shstk"),
		.caught_signals = strtoull(procfs_field(status, "SigCgt"), NULL, 16),
		.seccomp_mode = atoi(procfs_field(status, "Seccomp")),
		.seccomp_filters = atoi(procfs_field(status, "Seccomp_filters")),
	};
	thread->call = procfs_blocking_call(target->pid, tid, thread->arguments);
	return !starts_with(procfs_field(status, "Name"), "iou-") && !strchr("ZX", thread->state);
}

bool target_list_threads(const struct target *target, target_threads *threads, struct xt_error *err)
{
	struct target_thread thread;
	AUTO_FREE pid_list tids = { 0 };

	threads->count = 0;
	if (!procfs_list_threads(target->pid, &tids))
		return explain_errno(target, "task", err);
	vec_for(tid, &tids)
		if (target_read_thread(target, *tid, &thread))
			vec_push(threads, thread);
	vec_for(each, threads) {
		if (each->tracer)
			return failure(err, "it is already traced by process %d; detach that first", each->tracer);
		if (each->state == 'T')
			return failure(err, "it is stopped; resume it with `kill -CONT %d`", target->pid);
	}
	return threads->count || failure(err, "it has exited");
}

int target_take_descriptor(const struct target *target, pid_t tid, int fd)
{
	AUTO_CLOSE int pidfd = syscall(SYS_pidfd_open, tid, PIDFD_OF_THREAD);

	if (pidfd < 0)
		pidfd = syscall(SYS_pidfd_open, target->pid, 0);
	return pidfd < 0 ? -1 : syscall(SYS_pidfd_getfd, pidfd, fd, 0);
}

bool target_has_changed_page(const struct target *target, uint64_t address)
{
	AUTO_CLOSE int fd = procfs_open(target->pid, "pagemap", O_RDONLY);
	uint64_t entry;

	return pagemap_read(fd, address, &entry, 1) == 1 && entry & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED) &&
	       !(entry & PAGEMAP_OF_FILE);
}
