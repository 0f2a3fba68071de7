/* At the stop the kernel still shows the call and its result, and acts on that when the thread goes on. */
#include "recorder/attach/arch/interruption.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "recorder/attach/restarted_call.h"

enum { SYSCALL_BYTES = 2, MOVE_TO_EAX = 0xb8 };

static long result_of(const struct interruption *interruption)
{
	return (long)interruption->registers.orig_rax >= 0 ? (long)interruption->registers.rax : 0;
}

/* Most code loads the number right before the call. */
static long original_call(const struct interruption *interruption)
{
	const struct user_regs_struct *call = &interruption->registers;
	struct __attribute__((packed)) {
		uint8_t opcode;
		uint32_t number;
	} load;

	if (call->orig_rax != SYS_restart_syscall)
		return (long)call->orig_rax;
	if (target_read(interruption->target, call->rip - SYSCALL_BYTES - sizeof(load), &load, sizeof(load)) &&
	    load.opcode == MOVE_TO_EAX &&
	    (load.number == SYS_futex || load.number == SYS_poll || load.number == SYS_nanosleep ||
	     load.number == SYS_clock_nanosleep))
		return load.number;
	return restarted_call_guess(interruption->target,
	                            (uint64_t[6]){ call->rdi, call->rsi, call->rdx, call->r10, call->r8, call->r9 });
}

static void repeat_unless_handled(struct interruption *interruption)
{
	interruption->registers.orig_rax = original_call(interruption);
	interruption->registers.rax = -ERESTARTNOHAND;
	registers_set(interruption->tid, &interruption->registers);
}

void interruption_begin(struct interruption *interruption, const struct target *target, pid_t tid)
{
	*interruption = (struct interruption){ .target = target, .tid = tid };
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
}

bool interruption_examine(struct interruption *interruption)
{
	if (!registers_get(interruption->tid, &interruption->registers))
		return false;
	if (result_of(interruption) == -EINTR && interruption->registers.orig_rax != SYS_close)
		repeat_unless_handled(interruption);
	return true;
}

struct user_regs_struct interruption_registers_for_frame(const struct interruption *interruption)
{
	struct user_regs_struct registers = interruption->registers;
	long error = -result_of(interruption);

	if ((error >= ERESTARTSYS && error <= ERESTARTNOHAND) || error == ERESTART_RESTARTBLOCK) {
		registers.rax = original_call(interruption);
		registers.rip -= SYSCALL_BYTES;
	}
	return registers;
}

void interruption_prepare_detach(struct interruption *interruption)
{
	if (interruption->must_repeat_call && result_of(interruption) == -ERESTART_RESTARTBLOCK)
		repeat_unless_handled(interruption);
}
