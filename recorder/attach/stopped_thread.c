#include "recorder/attach/stopped_thread.h"

#include <assert.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "common/base/signal_name.h"
#include "common/base/units.h"

#define STOP_TIMEOUT_NS UINT64_C(5000000000)

enum { INTERRUPT_STOP = SIGTRAP | PTRACE_EVENT_STOP << 8 };
enum { THREAD_GONE = -1, TIMED_OUT = -2 };
enum { SEIZE_TRIES = 16 };

/* Returns the stop's code. It stays unreaped, because only then does the kernel deliver its signal should we die. */
static int await_stop(struct stopped_thread *stopped)
{
	siginfo_t event;

	while (waitid(P_PID, stopped->tid, &event, WEXITED | WSTOPPED | WNOWAIT | __WALL) != 0) {
		if (errno != EINTR)
			return THREAD_GONE;
		if (monotonic_ns() > stopped->deadline_ns)
			return TIMED_OUT;
	}
	if (event.si_code == CLD_TRAPPED)
		return event.si_status;
	if (event.si_code == CLD_KILLED || event.si_code == CLD_DUMPED)
		stopped->fatal_signal = event.si_status;
	if (stopped->tid != stopped->target->pid)
		waitid(P_PID, stopped->tid, &event, WEXITED | __WALL);
	return THREAD_GONE;
}

static long signal_of(int stop)
{
	return stop < NSIG ? stop : 0;
}

bool stopped_thread_explain_end(struct stopped_thread *stopped, struct xt_error *err)
{
	if (!stopped->fatal_signal)
		await_stop(stopped);
	if (!stopped->fatal_signal)
		return failure(err, "it exited meanwhile");
	if (!signal_name(stopped->fatal_signal))
		return failure(err, "it was killed by signal %d meanwhile", stopped->fatal_signal);
	return failure(err, "it was killed by SIG%s meanwhile", signal_name(stopped->fatal_signal));
}

static bool lost(struct stopped_thread *stopped, struct xt_error *err)
{
	return errno == ESRCH ? stopped_thread_explain_end(stopped, err) : failure(err, "ptrace: %m");
}

static bool is_listed(const target_threads *threads, pid_t tid)
{
	vec_for(thread, threads)
		if (thread->tid == tid)
			return true;
	return false;
}

/*
 * A thread that is exiting, or that has another tracer, gives EPERM too. That tracer may let go before it is seen, so
 * permission is taken to be lacking only if no try shows another cause.
 */
static enum stop_result seize(const struct target *target, pid_t tid, struct xt_error *err)
{
	AUTO_FREE target_threads threads = { 0 };

	for (int tries = 0; tries < SEIZE_TRIES; tries++) {
		if (ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0)
			return STOP_HELD;
		if (errno == ESRCH)
			return STOP_MISSED;
		if (!target_list_threads(target, &threads, err))
			return STOP_FAILED;
		if (!is_listed(&threads, tid))
			return STOP_MISSED;
	}
	target_explain_denial(target, err);
	return STOP_FAILED;
}

/* So that the stopped thread does not also wait for us to get a CPU. Without the privilege, this does nothing. */
static void set_real_time(bool is_real_time)
{
	sched_setscheduler(0, is_real_time ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){ is_real_time });
}

static enum stop_result begin_pause(struct stopped_thread *stopped, int stop, struct xt_error *err)
{
	if (stop == TIMED_OUT) {
		error_set(err, "thread %d does not stop: it is frozen, or in an uninterruptible wait", stopped->tid);
		return STOP_FAILED;
	}
	if (stop == THREAD_GONE || !interruption_examine(&stopped->interruption) ||
	    ptrace(PTRACE_GETSIGMASK, stopped->tid, sizeof(stopped->signal_mask), &stopped->signal_mask) != 0) {
		set_real_time(false);
		return STOP_MISSED;
	}
	stopped->interruption.pending_signal = (int)signal_of(stop);
	stopped->stopped_at_ns = monotonic_ns();
	stopped->deadline_ns = stopped->stopped_at_ns + STOP_TIMEOUT_NS;
	return STOP_HELD;
}

enum stop_result stopped_thread_stop(struct stopped_thread *stopped, const struct target *target, pid_t tid,
                                     struct xt_error *err)
{
	stopped->target = target;
	stopped->tid = tid;

	enum stop_result result = seize(target, tid, err);

	if (result != STOP_HELD)
		return result;
	set_real_time(true);
	stopped->deadline_ns = monotonic_ns() + STOP_TIMEOUT_NS;
	interruption_begin(&stopped->interruption, target, tid);

	int stop = await_stop(stopped);

	result = begin_pause(stopped, stop, err);
	if (result != STOP_HELD || stop == INTERRUPT_STOP)
		return result;
	stopped_thread_release(stopped);
	return STOP_MISSED;
}

void stopped_thread_release(struct stopped_thread *stopped)
{
	interruption_prepare_detach(&stopped->interruption);
	ptrace(PTRACE_DETACH, stopped->tid, NULL, (long)stopped->interruption.pending_signal);
	stopped->longest_pause_ns = MAX(stopped->longest_pause_ns, monotonic_ns() - stopped->stopped_at_ns);
	set_real_time(false);
}

bool stopped_thread_in_restartable_sequence(const struct stopped_thread *stopped)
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

	return ptrace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, stopped->tid, sizeof(area), &area) > 0 &&
	       area.address &&
	       target_read(stopped->target, area.address + CURRENT_SECTION_AT, &current, sizeof(current)) && current &&
	       target_read(stopped->target, current, &section, sizeof(section)) &&
	       registers_position(&stopped->interruption.registers).ip - section.start < section.size;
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

bool stopped_thread_borrow(struct stopped_thread *stopped, const struct target_thread *thread,
                           const struct libc_entries *libc, struct frame_room room)
{
	if (!vector_state_get(stopped->tid, &stopped->vectors))
		return false;
	stopped->is_in_call = false;
	stopped->room = room;
	stopped->idle_signal = find_idle_signal(thread->caught_signals | stopped->signal_mask);
	stopped->libc = *libc;

	struct saved_thread saved = { interruption_registers_for_frame(&stopped->interruption), stopped->signal_mask,
		                      &stopped->vectors };

	stopped->frame = signal_frame_push(stopped->target, &saved, libc->signal_return, room.range);
	return stopped->frame;
}

/* Signals stay pending meanwhile. Those of faults are left alone, as a fault that is blocked loses its handler. */
static bool divert(struct stopped_thread *stopped, const struct user_regs_struct *registers, struct xt_error *err)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
	uint64_t mask = ~signal_bit(stopped->idle_signal);

	assert(stopped->frame);
	for (size_t i = 0; i < LENGTH(faults); i++)
		mask &= ~signal_bit(faults[i]);
	mask |= stopped->signal_mask;
	/* In this order, so that the mask never changes without the frame to undo it. */
	return (registers_set(stopped->tid, registers) &&
	        ptrace(PTRACE_SETSIGMASK, stopped->tid, sizeof(mask), &mask) == 0) ||
	       lost(stopped, err);
}

bool stopped_thread_jump(struct stopped_thread *stopped, uint64_t code, uint64_t stack, uint64_t argument,
                         struct xt_error *err)
{
	struct user_regs_struct registers = stopped->interruption.registers;

	registers_enter_function(&registers, code, stack, argument);
	return divert(stopped, &registers, err);
}

/* Runs it to a stop of the wanted kind, passing on the few signals that cannot be blocked. */
static bool run_until(struct stopped_thread *stopped, int wanted, struct xt_error *err)
{
	enum __ptrace_request resume = wanted == SYSTEM_CALL_STOP ? PTRACE_SYSCALL : PTRACE_CONT;

	for (int stop = 0; stop != wanted;) {
		if (wanted == INTERRUPT_STOP)
			ptrace(PTRACE_INTERRUPT, stopped->tid, NULL, NULL);
		if (ptrace(resume, stopped->tid, NULL, signal_of(stop)) != 0)
			return lost(stopped, err);
		stop = await_stop(stopped);
		if (stop == THREAD_GONE)
			return stopped_thread_explain_end(stopped, err);
		if (stop == TIMED_OUT)
			return failure(err,
			               "thread %d is stopped or frozen; it returns to its own work when it runs again",
			               stopped->tid);
	}
	return true;
}

static bool advance(struct stopped_thread *stopped, struct xt_error *err)
{
	stopped->is_in_call = !stopped->is_in_call;
	return run_until(stopped, SYSTEM_CALL_STOP, err);
}

bool stopped_thread_run_to_report(struct stopped_thread *stopped, struct xt_error *err)
{
	return stopped->idle_signal ? run_until(stopped, stopped->idle_signal, err) : advance(stopped, err);
}

bool stopped_thread_run_to_frame(struct stopped_thread *stopped, int64_t *result, struct xt_error *err)
{
	struct user_regs_struct registers;

	do {
		if (!advance(stopped, err))
			return false;
		if (!registers_get(stopped->tid, &registers))
			return lost(stopped, err);
	} while (stopped->is_in_call || !registers_follow_call(&registers, stopped->libc.system_call, stopped->frame));
	*result = registers_position(&registers).result;
	return true;
}

bool stopped_thread_system_call(struct stopped_thread *stopped, long number, const uint64_t arguments[6],
                                int64_t *result, struct xt_error *err)
{
	struct user_regs_struct registers = stopped->interruption.registers;

	registers_enter_call(&registers, &stopped->libc, stopped->frame, number, arguments);
	return divert(stopped, &registers, err) && stopped_thread_run_to_frame(stopped, result, err);
}

static void clear_frame(const struct stopped_thread *stopped)
{
	size_t size = stopped->room.range.end - stopped->frame;
	AUTO_FREE char *zeroes = xcalloc(size, 1);

	target_write(stopped->target, stopped->frame, zeroes, size);
}

/*
 * Going through the frame would restart a sleep from its beginning. So the thread is interrupted again and given
 * the registers of its first stop. Then the kernel resumes the call or runs a handler as if nothing had happened.
 */
bool stopped_thread_restore(struct stopped_thread *stopped, struct xt_error *err)
{
	struct iovec vectors = { stopped->vectors.bytes, stopped->vectors.size };

	if (!run_until(stopped, INTERRUPT_STOP, err))
		return false;
	if (ptrace(PTRACE_SETREGSET, stopped->tid, stopped->vectors.set, &vectors) != 0 ||
	    ptrace(PTRACE_SETSIGMASK, stopped->tid, sizeof(stopped->signal_mask), &stopped->signal_mask) != 0 ||
	    !registers_set(stopped->tid, &stopped->interruption.registers))
		return lost(stopped, err);
	stopped->interruption.has_run_other_code = true;
	if (stopped->room.is_zeroed)
		clear_frame(stopped);
	return true;
}
