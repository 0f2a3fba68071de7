#include "recorder/attach/ptracee.h"

#include <assert.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "common/base/units.h"

#define STOP_TIMEOUT_NS UINT64_C(5000000000)

/* The kernel's own results for an interrupted call. A program never sees these. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };
enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80, INTERRUPT_STOP = SIGTRAP | PTRACE_EVENT_STOP << 8 };
enum { THREAD_GONE = -1, TIMED_OUT = -2 };

/* Returns the stop's code. It stays unreaped, because only then does the kernel deliver its signal should we die. */
static int await_stop(const struct ptracee *tracee)
{
	siginfo_t event;

	while (waitid(P_PID, tracee->tid, &event, WEXITED | WSTOPPED | WNOWAIT | __WALL) != 0) {
		if (errno != EINTR)
			return THREAD_GONE;
		if (monotonic_ns() > tracee->deadline_ns)
			return TIMED_OUT;
	}
	if (event.si_code == CLD_TRAPPED)
		return event.si_status;
	if (tracee->tid != tracee->target->pid)
		waitid(P_PID, tracee->tid, &event, WEXITED | __WALL);
	return THREAD_GONE;
}

static long signal_of(int stop)
{
	return stop < NSIG ? stop : 0;
}

static bool lost(struct xt_error *err)
{
	return errno == ESRCH ? failure(err, "it exited meanwhile") : failure(err, "ptrace: %m");
}

static long call_result(const struct ptracee *tracee)
{
	return registers_position(&tracee->registers).result;
}
/* epoll_wait and the like fail with EINTR at any stop. This way they restart, unless a handler really runs. */
static void cancel_stray_eintr(struct ptracee *tracee)
{
	struct thread_position position = registers_position(&tracee->registers);

	if (position.result != -EINTR || position.call == SYS_close)
		return;
	registers_set_result(&tracee->registers, position.call, -ERESTARTNOHAND);
	registers_set(tracee->tid, &tracee->registers);
}

static enum stop_result explain_refusal(const struct target *target, pid_t tid, struct xt_error *err)
{
	target_threads threads = { 0 };
	enum stop_result result = STOP_MISSED;

	if (errno == ESRCH)
		return STOP_MISSED;
	/* A thread that is exiting, or that someone else has just seized, gives EPERM too. */
	if (!target_list_threads(target, &threads, err))
		result = STOP_FAILED;
	vec_for(thread, &threads)
		if (thread->tid == tid && result == STOP_MISSED && !target_explain_denial(target, err))
			result = STOP_FAILED;
	vec_free(&threads);
	return result;
}

/* So that the stopped thread does not also wait for us to get a CPU. Without the privilege, this does nothing. */
static void set_real_time(bool is_real_time)
{
	sched_setscheduler(0, is_real_time ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){ is_real_time });
}

static void end_pause(struct ptracee *tracee)
{
	tracee->longest_pause_ns = MAX(tracee->longest_pause_ns, monotonic_ns() - tracee->stopped_at_ns);
}

static int interrupt(struct ptracee *tracee)
{
	tracee->deadline_ns = monotonic_ns() + STOP_TIMEOUT_NS;
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
	return await_stop(tracee);
}

static enum stop_result begin_pause(struct ptracee *tracee, int stop, struct xt_error *err)
{
	if (stop == TIMED_OUT) {
		error_set(err, "thread %d does not stop: it is frozen, or in an uninterruptible wait", tracee->tid);
		return STOP_FAILED;
	}
	if (stop == THREAD_GONE || !registers_get(tracee->tid, &tracee->registers) ||
	    ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(tracee->signal_mask), &tracee->signal_mask) != 0) {
		set_real_time(false);
		return STOP_MISSED;
	}
	cancel_stray_eintr(tracee);

	long result = call_result(tracee);

	tracee->was_waiting = result == -ERESTARTSYS || result == -ERESTARTNOHAND || result == -ERESTART_RESTARTBLOCK;
	tracee->pending_signal = signal_of(stop);
	tracee->stopped_at_ns = monotonic_ns();
	tracee->deadline_ns = tracee->stopped_at_ns + STOP_TIMEOUT_NS;
	return STOP_HELD;
}

enum stop_result ptracee_stop(struct ptracee *tracee, const struct target *target, pid_t tid, struct xt_error *err)
{
	tracee->target = target;
	tracee->tid = tid;
	tracee->must_repeat_call = false;
	if (ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD) != 0)
		return explain_refusal(target, tid, err);
	set_real_time(true);

	int stop = interrupt(tracee);
	enum stop_result result = begin_pause(tracee, stop, err);

	if (result != STOP_HELD || stop == INTERRUPT_STOP)
		return result;
	ptracee_release(tracee);
	return STOP_MISSED;
}

void ptracee_release(struct ptracee *tracee)
{
	if (tracee->must_repeat_call && call_result(tracee) == -ERESTART_RESTARTBLOCK) {
		registers_set_result(&tracee->registers, restarted_call(tracee->target, &tracee->registers),
		                     -ERESTARTNOHAND);
		registers_set(tracee->tid, &tracee->registers);
	}
	ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->pending_signal);
	end_pause(tracee);
	set_real_time(false);
}

bool ptracee_in_restartable_sequence(const struct ptracee *tracee)
{
	/* The kernel's interface, which older headers lack. The request needs Linux 5.13. */
	enum { GET_RSEQ_CONFIGURATION = 0x420f, CURRENT_SECTION_AT = 8 };
	struct {
		uint64_t address, rest[2];
	} area;
	struct {
		uint64_t version_and_flags, start, size;
	} section;
	uint64_t current;

	return ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, tracee->tid, sizeof(area), &area) > 0 &&
	       area.address &&
	       target_read(tracee->target, area.address + CURRENT_SECTION_AT, &current, sizeof(current)) && current &&
	       target_read(tracee->target, current, &section, sizeof(section)) &&
	       registers_position(&tracee->registers).ip - section.start < section.size;
}

/* rt_sigreturn restarts no call, so the frame points at the call's instruction again. */
static struct user_regs_struct registers_for_frame(const struct ptracee *tracee)
{
	struct user_regs_struct registers = tracee->registers;

	if (tracee->was_waiting || call_result(tracee) == -ERESTARTNOINTR)
		registers_repeat_call(&registers, restarted_call(tracee->target, &registers));
	return registers;
}

static uint64_t signal_bit(int number)
{
	return number ? UINT64_C(1) << (number - 1) : 0;
}

/* A signal that is blocked may be meant for a signalfd. */
static int find_idle_signal(uint64_t caught_or_blocked)
{
	static const int ignored_by_default[] = { SIGURG, SIGWINCH };

	for (size_t i = 0; i < LENGTH(ignored_by_default); i++)
		if (!(caught_or_blocked & signal_bit(ignored_by_default[i])))
			return ignored_by_default[i];
	return 0;
}

bool ptracee_borrow(struct ptracee *tracee, const struct target_thread *thread, const struct libc_entries *libc,
                    struct frame_room room)
{
	struct iovec vectors = { tracee->vector_state, sizeof(tracee->vector_state) };

	if (ptrace(PTRACE_GETREGSET, tracee->tid, vector_register_set, &vectors) != 0)
		return false;
	tracee->is_in_call = false;
	tracee->room = room;
	tracee->vector_bytes = vectors.iov_len;
	tracee->idle_signal = find_idle_signal(thread->caught_signals | tracee->signal_mask);
	tracee->system_call = libc->system_call;

	struct saved_thread saved = { registers_for_frame(tracee), tracee->signal_mask, tracee->vector_state,
		                      tracee->vector_bytes };

	tracee->frame = signal_frame_push(tracee->target, &saved, libc->signal_return, room.range);
	return tracee->frame;
}

/* Signals stay pending meanwhile. Those of faults are left alone, as a fault that is blocked loses its handler. */
static bool divert(struct ptracee *tracee, const struct user_regs_struct *registers, struct xt_error *err)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
	uint64_t mask = ~signal_bit(tracee->idle_signal);

	assert(tracee->frame);
	for (size_t i = 0; i < LENGTH(faults); i++)
		mask &= ~signal_bit(faults[i]);
	mask |= tracee->signal_mask;
	/* In this order, so that the mask never changes without the frame to undo it. */
	return (registers_set(tracee->tid, registers) &&
	        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask) == 0) ||
	       lost(err);
}

bool ptracee_jump(struct ptracee *tracee, uint64_t code, uint64_t stack, uint64_t argument, struct xt_error *err)
{
	struct user_regs_struct registers = tracee->registers;

	registers_enter_function(&registers, code, stack, argument);
	return divert(tracee, &registers, err);
}

/* Runs it to a stop of the wanted kind, passing on the few signals that cannot be blocked. */
static bool run_until(struct ptracee *tracee, int wanted, struct xt_error *err)
{
	enum __ptrace_request resume = wanted == SYSTEM_CALL_STOP ? PTRACE_SYSCALL : PTRACE_CONT;

	for (int stop = 0; stop != wanted;) {
		if (wanted == INTERRUPT_STOP)
			ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
		if (ptrace(resume, tracee->tid, NULL, signal_of(stop)) != 0)
			return lost(err);
		stop = await_stop(tracee);
		if (stop == THREAD_GONE)
			return failure(err, "it exited meanwhile");
		if (stop == TIMED_OUT)
			return failure(err,
			               "thread %d is stopped or frozen; it returns to its own work when it runs again",
			               tracee->tid);
	}
	return true;
}

static bool advance(struct ptracee *tracee, struct xt_error *err)
{
	tracee->is_in_call = !tracee->is_in_call;
	return run_until(tracee, SYSTEM_CALL_STOP, err);
}

bool ptracee_run_to_report(struct ptracee *tracee, struct xt_error *err)
{
	return tracee->idle_signal ? run_until(tracee, tracee->idle_signal, err) : advance(tracee, err);
}

bool ptracee_run_to_frame(struct ptracee *tracee, int64_t *result, struct xt_error *err)
{
	struct user_regs_struct registers;

	do {
		if (!advance(tracee, err))
			return false;
		if (!registers_get(tracee->tid, &registers))
			return lost(err);
	} while (tracee->is_in_call || !registers_follow_call(&registers, tracee->system_call, tracee->frame));
	*result = registers_position(&registers).result;
	return true;
}

bool ptracee_system_call(struct ptracee *tracee, long number, const uint64_t arguments[6], int64_t *result,
                         struct xt_error *err)
{
	struct user_regs_struct registers = tracee->registers;

	registers_enter_call(&registers, tracee->system_call, tracee->frame, number, arguments);
	return divert(tracee, &registers, err) && ptracee_run_to_frame(tracee, result, err);
}

static void clear_frame(const struct ptracee *tracee)
{
	size_t size = tracee->room.range.end - tracee->frame;
	char *zeroes = xcalloc(size, 1);

	target_write(tracee->target, tracee->frame, zeroes, size);
	free(zeroes);
}

/*
 * Going through the frame would restart a sleep from its beginning. So the thread is interrupted again and given
 * the registers of its first stop. Then the kernel resumes the call or runs a handler as if nothing had happened.
 */
bool ptracee_restore(struct ptracee *tracee, struct xt_error *err)
{
	struct iovec vectors = { tracee->vector_state, tracee->vector_bytes };

	if (!run_until(tracee, INTERRUPT_STOP, err))
		return false;
	if (ptrace(PTRACE_SETREGSET, tracee->tid, vector_register_set, &vectors) != 0 ||
	    ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(tracee->signal_mask), &tracee->signal_mask) != 0 ||
	    !registers_set(tracee->tid, &tracee->registers))
		return lost(err);
	if (tracee->room.is_zeroed)
		clear_frame(tracee);
	return true;
}
