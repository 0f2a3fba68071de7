/* The process to attach to, as seen without stopping it. Messages here give the cause; inject_shim() adds the pid. */
#pragma once
#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "recorder/attach/disturbance.h"

struct target {
	pid_t pid;
	int memory; /* belongs to one address space, so it reads nothing after an exec or the reuse of the pid */
	bool has_interpreter;
	bool is_in_exec; /* the kernel has not finished loading its program */
};

struct target_thread {
	pid_t tid, tracer;
	char state; /* as ps shows it */
	bool has_shadow_stack;
	unsigned seccomp_mode, seccomp_filters;
	uint64_t caught_signals;
	long call; /* the system call in which it is blocked, or -1 */
	uint64_t arguments[6];
	enum disturbance disturbance; /* for the caller to fill in */
};

typedef VEC(struct target_thread) target_threads;

/* Refuses what is not a live 64-bit process that we may trace. Close it either way. */
bool target_open(struct target *target, pid_t pid, struct xt_error *err);
void target_close(struct target *target);

/* Whether it has exited or called exec since it was opened, which voids all that was read from it. */
bool target_is_stale(const struct target *target);

/* All or nothing. */
bool target_read(const struct target *target, uint64_t address, void *data, size_t size);
bool target_write(const struct target *target, uint64_t address, const void *data, size_t size);

/*
 * Writes where the program itself may not. Some kernels allow that only through a thread that the calling thread holds
 * stopped; `stopped_tid` is such a one, or 0. Sets errno.
 */
bool target_write_code(const struct target *target, pid_t stopped_tid, uint64_t address, const void *data, size_t size);

/* False for a thread that will never run the program's code: a dead one, or a worker of io_uring. */
bool target_read_thread(const struct target *target, pid_t tid, struct target_thread *thread);

/* Replaces the list with the live threads. Fails if there is none, or if the process is stopped or traced. */
bool target_list_threads(const struct target *target, target_threads *threads, struct xt_error *err);

/* Whether a page of a file has been written to, as by a debugger or a probe. */
bool target_has_changed_page(const struct target *target, uint64_t address);

/* A copy of one of the thread's descriptors, or -1. */
int target_take_descriptor(const struct target *target, pid_t tid, int fd);

/* Says why the kernel answered EPERM or EACCES, and returns false. */
bool target_explain_denial(const struct target *target, struct xt_error *err);
