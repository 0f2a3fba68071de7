#include <sys/ptrace.h>
#include <sys/uio.h>

#include "recorder/attach/arch/cpu.h"

enum { SYSCALL_BYTES = 2, DIRECTION_FLAG = 1 << 10, RED_ZONE_BYTES = 128 };

bool registers_get(pid_t tid, struct user_regs_struct *registers)
{
	return ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0;
}

bool registers_set(pid_t tid, const struct user_regs_struct *registers)
{
	return ptrace(PTRACE_SETREGS, tid, NULL, registers) == 0;
}

struct thread_position registers_position(const struct user_regs_struct *registers)
{
	return (struct thread_position){ .ip = registers->rip,
		                         .sp = registers->rsp,
		                         .lowest_used = registers->rsp - RED_ZONE_BYTES,
		                         .result = (long)registers->rax };
}

uint64_t registers_thread_pointer(pid_t tid UNUSED, const struct user_regs_struct *registers)
{
	return registers->fs_base;
}

bool registers_follow_call(const struct user_regs_struct *registers, uint64_t code, uint64_t sp)
{
	return registers->rip == code + SYSCALL_BYTES && registers->rsp == sp;
}

static void jump(struct user_regs_struct *registers, uint64_t code, uint64_t sp, uint64_t argument)
{
	registers->rip = code;
	registers->rsp = sp;
	registers->rdi = argument;
	registers->orig_rax = -1;
	registers->eflags &= ~DIRECTION_FLAG;
}

void registers_enter_function(struct user_regs_struct *registers, uint64_t code, uint64_t sp, uint64_t argument)
{
	jump(registers, code, sp - sizeof(uint64_t), argument); /* aligned as after a call */
}

void registers_enter_call(struct user_regs_struct *registers, const struct libc_entries *libc, uint64_t frame,
                          long call, const uint64_t arguments[6])
{
	jump(registers, libc->system_call, frame, arguments[0]);
	registers->rax = call;
	registers->rsi = arguments[1];
	registers->rdx = arguments[2];
	registers->r10 = arguments[3];
	registers->r8 = arguments[4];
	registers->r9 = arguments[5];
}

/* A shadow stack shows in /proc, and is refused before any stop. */
const char *registers_obstacle(pid_t tid UNUSED)
{
	return NULL;
}

bool vector_state_get(pid_t tid, struct vector_state *state)
{
	struct iovec room = { state->bytes, sizeof(state->bytes) };

	state->set = NT_X86_XSTATE;
	state->size = ptrace(PTRACE_GETREGSET, tid, state->set, &room) == 0 ? room.iov_len : 0;
	return state->size > 0;
}
