/*
 * One thread under ptrace. To *borrow* it is to save all its state in a signal frame on its stack. Whatever it is then
 * made to run returns through that frame, so it recovers by itself if the tracer dies at any step.
 * All calls come from one thread, which a signal must wake now and then so that waits see their deadline.
 */
#pragma once
#include "recorder/attach/arch/interruption.h"

/* Where a thread's state can be put. */
struct frame_room {
	struct address_range range;
	bool is_zeroed; /* and is to be left so */
};

struct stopped_thread {
	const struct target *target;
	pid_t tid;
	uint64_t stopped_at_ns, longest_pause_ns, deadline_ns;
	struct interruption interruption;
	int fatal_signal; /* that it was seen to die of, or 0 */
	uint64_t signal_mask;
	/* The rest is valid while it is borrowed. */
	uint64_t frame;
	struct libc_entries libc;
	struct frame_room room;
	int idle_signal; /* one that it would ignore, so that raising it only stops it for us; or 0 */
	bool is_in_call; /* between the stops at a system call's entry and exit */
	struct vector_state vectors;
};

enum stop_result {
	STOP_HELD,   /* release it */
	STOP_MISSED, /* it exited or took a signal, and is not traced */
	STOP_FAILED,
};

enum stop_result stopped_thread_stop(struct stopped_thread *stopped, const struct target *target, pid_t tid,
                                     struct xt_error *err);

/* Lets it go on from where it was stopped. */
void stopped_thread_release(struct stopped_thread *stopped);

/* It is dead or dying. Says how it ended, and returns false. */
bool stopped_thread_explain_end(struct stopped_thread *stopped, struct xt_error *err);

/* Whether it was stopped inside a restartable sequence, which the kernel must get to abort. */
bool stopped_thread_in_restartable_sequence(const struct stopped_thread *stopped);

/* Saves its state in a signal frame. False, with the thread as it was, if that does not fit. */
bool stopped_thread_borrow(struct stopped_thread *stopped, const struct target_thread *thread,
                           const struct libc_entries *libc, struct frame_room room);

/* The following need a borrowed thread. After a failure, leave it alone: it restores itself once the tracer exits. */

bool stopped_thread_system_call(struct stopped_thread *stopped, long number, const uint64_t arguments[6],
                                int64_t *result, struct xt_error *err);

/* Points it at code that ends by jumping to libc's `system_call` with the stack pointer at `frame`. */
bool stopped_thread_jump(struct stopped_thread *stopped, uint64_t code, uint64_t stack, uint64_t argument,
                         struct xt_error *err);

/* Runs it until it raises its idle signal; or, if it has none, to its next entry to or exit from a system call. */
bool stopped_thread_run_to_report(struct stopped_thread *stopped, struct xt_error *err);

/* Runs it until nothing is left but the return through the frame. Gives the result of its last system call. */
bool stopped_thread_run_to_frame(struct stopped_thread *stopped, int64_t *result, struct xt_error *err);

/* Gives a borrowed thread that is back at its frame its own state again. Release it next. */
bool stopped_thread_restore(struct stopped_thread *stopped, struct xt_error *err);
