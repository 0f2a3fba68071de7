/* What attaching needs of the CPU, besides entry_patch.h. */
#pragma once
#include <sys/user.h>

#include "recorder/attach/image.h"

/* What the registers of a stopped thread say. */
struct thread_position {
	uint64_t ip, sp, thread_pointer;
	uint64_t lowest_used; /* of the stack, which code may use below `sp` */
	long call;            /* the system call that it is in, or -1 */
	long result;          /* of that call, or 0 */
};

/* The number under which PTRACE_GETREGSET gives the vector registers. */
extern const long vector_register_set;

/* These two set errno. */
bool registers_get(pid_t tid, struct user_regs_struct *registers);
bool registers_set(pid_t tid, const struct user_regs_struct *registers);

struct thread_position registers_position(const struct user_regs_struct *registers);

/* Whether the thread has just made the system call at `code`, with its stack at `sp`. */
bool registers_follow_call(const struct user_regs_struct *registers, uint64_t code, uint64_t sp);

/* For a thread in a system call. The first changes how that ends; the second has the thread make a call afresh. */
void registers_set_result(struct user_regs_struct *registers, long call, long result);
void registers_repeat_call(struct user_regs_struct *registers, long call);

/* Point the thread at a function, or at a system call instruction. */
void registers_enter_function(struct user_regs_struct *registers, uint64_t code, uint64_t sp, uint64_t argument);
void registers_enter_call(struct user_regs_struct *registers, uint64_t code, uint64_t sp, long call,
                          const uint64_t arguments[6]);

/*
 * The number of the system call in which a thread waits. After an earlier stop the kernel shows only restart_syscall,
 * which fails with EINTR if it is repeated, so this works out the original number where it can.
 */
long restarted_call(const struct target *target, const struct user_regs_struct *registers);

struct saved_thread {
	struct user_regs_struct registers;
	uint64_t signal_mask;
	const uint8_t *vector_state;
	size_t vector_bytes;
};

/*
 * Writes at the top of `room` what the kernel would push for a signal handler. Returns the stack pointer from which a
 * return leads to `signal_return`, and so restores the whole thread; 0 if the frame does not fit.
 */
uint64_t signal_frame_push(const struct target *target, const struct saved_thread *saved, uint64_t signal_return,
                           struct address_range room);

/* Instructions in libc that a thread can run before the process has any of ours; 0 if they are not found. */
uint64_t libc_code_system_call(const struct image *libc);
uint64_t libc_code_signal_return(const struct image *libc);

/* How far from its thread pointer a thread's id is kept. */
uint32_t libc_code_tid_offset(const struct image *libc);

/* The address of glibc's struct pthread for a thread; 0 if glibc did not start it. */
uint64_t libc_thread_descriptor(const struct target *target, uint64_t thread_pointer);
