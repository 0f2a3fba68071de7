/* What attaching needs of the CPU, besides entry_patch.h and interruption.h. */
#pragma once
#include <sys/user.h>

#include "recorder/attach/target_map.h"

/* What the registers of a stopped thread say. */
struct thread_position {
	uint64_t ip, sp;
	uint64_t lowest_used; /* of the stack, which code may use below `sp` */
	long result;          /* if it has just made a system call */
};

/* These two set errno. */
bool registers_get(pid_t tid, struct user_regs_struct *registers);
bool registers_set(pid_t tid, const struct user_regs_struct *registers);

struct thread_position registers_position(const struct user_regs_struct *registers);
uint64_t registers_thread_pointer(pid_t tid, const struct user_regs_struct *registers);

/* Whether the thread has just made the system call at `code`, with its stack at `sp`. */
bool registers_follow_call(const struct user_regs_struct *registers, uint64_t code, uint64_t sp);

void registers_enter_function(struct user_regs_struct *registers, uint64_t code, uint64_t sp, uint64_t argument);

/* Points the thread at libc's system call, from which it returns through the signal frame at `frame`. */
void registers_enter_call(struct user_regs_struct *registers, const struct libc_entries *libc, uint64_t frame,
                          long call, const uint64_t arguments[6]);

/* What the thread has that a signal frame from signal_frame_push() would not restore, as an obstacle; or NULL. */
const char *registers_obstacle(pid_t tid);

enum { MAX_VECTOR_STATE_BYTES = 32 << 10 };

struct vector_state {
	long set; /* its number for PTRACE_SETREGSET */
	size_t size;
	_Alignas(16) uint8_t bytes[MAX_VECTOR_STATE_BYTES];
};

bool vector_state_get(pid_t tid, struct vector_state *state);

struct saved_thread {
	struct user_regs_struct registers;
	uint64_t signal_mask;
	const struct vector_state *vectors;
};

/*
 * Writes at the top of `room` what the kernel would push for a signal handler, with `signal_return` as its first word.
 * Returns its address, or 0 if it does not fit.
 */
uint64_t signal_frame_push(const struct target *target, const struct saved_thread *saved, uint64_t signal_return,
                           struct address_range room);

/* Instructions that a thread can run before the process has any of ours; 0 if they are not found. */
uint64_t libc_code_system_call(const struct image *libc);
uint64_t libc_code_signal_return(const struct image *libc, const struct image *vdso);

/* How far from its thread pointer a thread's id is kept. */
int32_t libc_code_tid_offset(const struct image *libc);

/* The address of glibc's struct pthread for a thread; 0 if glibc did not start it. */
uint64_t libc_thread_descriptor(const struct image *libc, uint64_t thread_pointer);
