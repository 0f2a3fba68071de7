/*
 * Here the kernel rewinds an interrupted call before the stop, and remembers why only until the thread next runs. So
 * /proc is asked beforehand. If the kernel cannot finish the matter, the thread is interrupted in its call once more.
 */
#include "recorder/attach/arch/interruption.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "common/base/units.h"
#include "common/protocol/older_systems.h"
#include "recorder/attach/restarted_call.h"

enum { INSTRUCTION_BYTES = 4, CALL_NUMBER = 8, NO_STOP = -1 };
enum { STOP_TIMEOUT_MS = 1000, POLL_US = 20 };

/* PTRACE_GET_SYSCALL_INFO of Linux 5.3, which older headers lack. */
enum { PTRACE_GET_CALL_INFO = 0x420e, CALL_INFO_OF_SECCOMP = 3 };

struct ptrace_call_info {
	uint8_t kind;
	uint32_t architecture;
	uint64_t ip, sp, number, arguments[6];
};

static bool is_call_at(const struct interruption *interruption, uint64_t address)
{
	uint32_t instruction;

	return target_read(interruption->target, address, &instruction, sizeof(instruction)) &&
	       instruction == 0xd4000001;
}

/* The number that the kernel acts on, which it otherwise takes from x8. */
static void set_call(pid_t tid, int number)
{
	ptrace(PTRACE_SETREGSET, tid, (long)NT_ARM_SYSTEM_CALL, &(struct iovec){ &number, sizeof(number) });
}

/* Whether the registers are those of the call in which it was blocked just before. x0 may hold a result. */
static bool was_blocked(const struct interruption *interruption)
{
	const struct user_regs_struct *registers = &interruption->registers;

	return (interruption->blocking_call == (long)registers->regs[CALL_NUMBER] ||
	        interruption->blocking_call == SYS_restart_syscall) &&
	       memcmp(&interruption->arguments[1], &registers->regs[1], 5 * sizeof(uint64_t)) == 0;
}

static long original_call(const struct interruption *interruption)
{
	uint64_t arguments[6], number = interruption->registers.regs[CALL_NUMBER];

	memcpy(arguments, interruption->registers.regs, sizeof(arguments));
	return number == SYS_restart_syscall ? restarted_call_guess(interruption->target, arguments) : (long)number;
}

void interruption_begin(struct interruption *interruption, const struct target *target, pid_t tid)
{
	*interruption = (struct interruption){ .target = target, .tid = tid };
	interruption->blocking_call = procfs_blocking_call(target->pid, tid, interruption->arguments);
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
}

static uint64_t caught_signals(const struct interruption *interruption)
{
	struct target_thread thread = { 0 };

	target_read_thread(interruption->target, interruption->tid, &thread);
	return thread.caught_signals;
}

/* glibc hardly ever sends its own signals. */
static bool can_run_handler(const struct interruption *interruption)
{
	uint64_t blocked = 0;

	ptrace(PTRACE_GETSIGMASK, interruption->tid, sizeof(blocked), &blocked);
	return caught_signals(interruption) & ~blocked & ~SIGNALS_OF_GLIBC;
}

static bool is_epoll_wait(const struct interruption *interruption)
{
	uint64_t number = interruption->registers.regs[CALL_NUMBER];
	char path[80], file[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/task/%d/fd/%llu", interruption->target->pid, interruption->tid,
	         (unsigned long long)interruption->arguments[0]);
	return (number == SYS_epoll_pwait || number == SYS_epoll_pwait2) &&
	       readlink(path, file, sizeof(file) - 1) > 0 && strcmp(file, "anon_inode:[eventpoll]") == 0;
}

/* The kernel still has it, but shows it only at a stop for seccomp, which it tells by the code in the siginfo. */
static bool read_first_argument(struct interruption *interruption)
{
	pid_t tid = interruption->tid;
	struct ptrace_call_info call = { 0 };
	siginfo_t real;

	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &real) != 0)
		return false;
	ptrace(PTRACE_SETSIGINFO, tid, NULL,
	       &(siginfo_t){ .si_signo = real.si_signo, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 });
	syscall(SYS_ptrace, PTRACE_GET_CALL_INFO, tid, sizeof(call), &call);
	ptrace(PTRACE_SETSIGINFO, tid, NULL, &real);
	interruption->arguments[0] = call.arguments[0];
	return call.kind == CALL_INFO_OF_SECCOMP;
}

/*
 * For a wait that began after /proc was asked. A signal handler that has just returned leaves the same registers, but
 * then the first argument is that of rt_sigreturn.
 */
static bool has_just_begun_wait(struct interruption *interruption)
{
	return read_first_argument(interruption) && (is_epoll_wait(interruption) || !can_run_handler(interruption));
}

bool interruption_examine(struct interruption *interruption)
{
	struct user_regs_struct *registers = &interruption->registers;

	if (!registers_get(interruption->tid, registers))
		return false;
	interruption->is_rewound = (long)registers->regs[0] == -EINTR && registers->regs[CALL_NUMBER] != SYS_close &&
	                           is_call_at(interruption, registers->pc - INSTRUCTION_BYTES) &&
	                           (was_blocked(interruption) || has_just_begun_wait(interruption));
	if (interruption->is_rewound) {
		registers->regs[0] = interruption->arguments[0];
		registers->pc -= INSTRUCTION_BYTES;
		registers_set(interruption->tid, registers);
	}
	return true;
}

struct user_regs_struct interruption_registers_for_frame(const struct interruption *interruption)
{
	struct user_regs_struct registers = interruption->registers;

	if (is_call_at(interruption, registers.pc))
		registers.regs[CALL_NUMBER] = original_call(interruption);
	return registers;
}

static int resume_to_stop(pid_t tid, int signal)
{
	uint64_t deadline_ms = monotonic_ms() + STOP_TIMEOUT_MS;
	siginfo_t event = { 0 };

	if (ptrace(PTRACE_SYSCALL, tid, NULL, (long)signal) != 0)
		return NO_STOP;
	while (waitid(P_PID, tid, &event, WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL) == 0 && event.si_pid == 0 &&
	       monotonic_ms() < deadline_ms)
		usleep(POLL_US);
	return event.si_pid != 0 && event.si_code == CLD_TRAPPED ? event.si_status : NO_STOP;
}

/*
 * A handler that ran now would come before the call, which would then wait on although it should fail with EINTR. So
 * such a signal is blocked until the call is entered, and the kernel queues it again.
 */
static bool run_into_call(struct interruption *interruption)
{
	uint64_t own_mask = 0;
	int stop = interruption->pending_signal;

	ptrace(PTRACE_GETSIGMASK, interruption->tid, sizeof(own_mask), &own_mask);

	uint64_t mask = own_mask;

	do {
		uint64_t handled = stop ? caught_signals(interruption) & UINT64_C(1) << (stop - 1) : 0;

		mask |= handled;
		if (handled)
			ptrace(PTRACE_SETSIGMASK, interruption->tid, sizeof(mask), &mask);
		stop = resume_to_stop(interruption->tid, stop);
	} while (stop > 0 && stop < NSIG);
	if (mask != own_mask)
		ptrace(PTRACE_SETSIGMASK, interruption->tid, sizeof(own_mask), &own_mask);
	interruption->pending_signal = 0;
	return stop == SYSTEM_CALL_STOP;
}

/* Whether the call would start its time afresh if it were repeated. The kernel has kept the deadline of such a one. */
static bool has_relative_timeout(const struct user_regs_struct *call)
{
	uint64_t number = call->regs[CALL_NUMBER];

	return number == SYS_nanosleep || (number == SYS_clock_nanosleep && !(call->regs[1] & TIMER_ABSTIME)) ||
	       (number == SYS_futex && ((int)call->regs[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && call->regs[3] != 0);
}

static void choose_call(const struct interruption *interruption)
{
	struct user_regs_struct registers = interruption->registers;

	if (interruption->must_repeat_call) {
		registers.regs[CALL_NUMBER] = original_call(interruption);
		registers.pc += INSTRUCTION_BYTES;
		registers_set(interruption->tid, &registers);
		set_call(interruption->tid, (int)registers.regs[CALL_NUMBER]);
	} else if (was_blocked(interruption) && has_relative_timeout(&registers)) {
		set_call(interruption->tid, SYS_restart_syscall);
	}
}

/*
 * Detaching counts as a signal, so at the call's entry it would bring EINTR again. The call is therefore interrupted
 * now, and left with a result for which the kernel restarts it unless a handler runs.
 */
static void interrupt_call(struct interruption *interruption)
{
	pid_t tid = interruption->tid;
	struct user_regs_struct registers;

	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	if (resume_to_stop(tid, 0) != SYSTEM_CALL_STOP || !registers_get(tid, &registers))
		return;

	long error = -(long)registers.regs[0];

	if (error == EINTR || (error == ERESTART_RESTARTBLOCK && interruption->must_repeat_call)) {
		registers.regs[0] = -ERESTARTNOHAND;
		registers_set(tid, &registers);
	}
}

static bool needs_second_interruption(const struct interruption *interruption)
{
	bool must_reenter = interruption->is_rewound || (interruption->has_run_other_code && was_blocked(interruption));

	if (!must_reenter && !interruption->must_repeat_call)
		return false;

	long call = original_call(interruption);

	return is_call_at(interruption, interruption->registers.pc) && call != SYS_close &&
	       (must_reenter || call == SYS_futex || call == SYS_nanosleep || call == SYS_clock_nanosleep);
}

void interruption_prepare_detach(struct interruption *interruption)
{
	if (needs_second_interruption(interruption) && run_into_call(interruption)) {
		choose_call(interruption);
		interrupt_call(interruption);
	}
}
