#include <sys/ptrace.h>

#include "recorder/attach/arch/cpu.h"

enum { SYSCALL_BYTES = 2, DIRECTION_FLAG = 1 << 10, RED_ZONE_BYTES = 128 };

const long vector_register_set = NT_X86_XSTATE;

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
		                         .thread_pointer = registers->fs_base,
		                         .lowest_used = registers->rsp - RED_ZONE_BYTES,
		                         .call = (long)registers->orig_rax,
		                         .result = (long)registers->orig_rax >= 0 ? (long)registers->rax : 0 };
}

bool registers_follow_call(const struct user_regs_struct *registers, uint64_t code, uint64_t sp)
{
	return registers->rip == code + SYSCALL_BYTES && registers->rsp == sp;
}

void registers_set_result(struct user_regs_struct *registers, long call, long result)
{
	registers->orig_rax = call;
	registers->rax = result;
}

void registers_repeat_call(struct user_regs_struct *registers, long call)
{
	registers->rax = call;
	registers->rip -= SYSCALL_BYTES;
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

void registers_enter_call(struct user_regs_struct *registers, uint64_t code, uint64_t sp, long call,
                          const uint64_t arguments[6])
{
	jump(registers, code, sp, arguments[0]);
	registers->rax = call;
	registers->rsi = arguments[1];
	registers->rdx = arguments[2];
	registers->r10 = arguments[3];
	registers->r8 = arguments[4];
	registers->r9 = arguments[5];
}
