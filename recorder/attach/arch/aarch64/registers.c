#include <sys/ptrace.h>
#include <sys/uio.h>

#include <asm/ptrace.h>

#include "recorder/attach/arch/cpu.h"

enum { INSTRUCTION_BYTES = 4, CALL_NUMBER = 8, LINK = 30, BRANCH_TYPE_BITS = 3 << 10 };

/* Sets of registers that older headers lack. */
enum { SET_STREAMING_VECTORS = 0x40b, SET_MATRIX = 0x40c, SET_GUARDED_STACK = 0x410 };

static bool get_set(pid_t tid, long set, void *out, size_t size)
{
	return ptrace(PTRACE_GETREGSET, tid, set, &(struct iovec){ out, size }) == 0;
}

bool registers_get(pid_t tid, struct user_regs_struct *registers)
{
	return get_set(tid, NT_PRSTATUS, registers, sizeof(*registers));
}

bool registers_set(pid_t tid, const struct user_regs_struct *registers)
{
	return ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS,
	              &(struct iovec){ (void *)registers, sizeof(*registers) }) == 0;
}

struct thread_position registers_position(const struct user_regs_struct *registers)
{
	return (struct thread_position){ .ip = registers->pc,
		                         .sp = registers->sp,
		                         .lowest_used = registers->sp,
		                         .result = (long)registers->regs[0] };
}

uint64_t registers_thread_pointer(pid_t tid, const struct user_regs_struct *registers UNUSED)
{
	uint64_t pointer = 0;

	get_set(tid, NT_ARM_TLS, &pointer, sizeof(pointer));
	return pointer;
}

bool registers_follow_call(const struct user_regs_struct *registers, uint64_t code, uint64_t sp)
{
	return registers->pc == code + INSTRUCTION_BYTES && registers->sp == sp;
}

void registers_enter_function(struct user_regs_struct *registers, uint64_t code, uint64_t sp, uint64_t argument)
{
	registers->pc = code;
	registers->sp = sp;
	registers->regs[0] = argument;
	registers->regs[LINK] = 0;
	/* If it was stopped right after an indirect branch, BTI would expect a landing pad here. */
	registers->pstate &= ~(uint64_t)BRANCH_TYPE_BITS;
}

void registers_enter_call(struct user_regs_struct *registers, const struct libc_entries *libc, uint64_t frame,
                          long call, const uint64_t arguments[6])
{
	registers_enter_function(registers, libc->system_call, frame, arguments[0]);
	for (int i = 1; i < 6; i++)
		registers->regs[i] = arguments[i];
	registers->regs[CALL_NUMBER] = call;
	registers->regs[LINK] = libc->signal_return;
}

/* These sets all start with such a header. Its size is its own unless the registers are in use. */
static struct user_sve_header header_of(pid_t tid, long set)
{
	struct user_sve_header header = { 0 };

	get_set(tid, set, &header, sizeof(header));
	return header;
}

static bool has_scalable_vectors(pid_t tid, long set)
{
	return (header_of(tid, set).flags & SVE_PT_REGS_MASK) == SVE_PT_REGS_SVE;
}

const char *registers_obstacle(pid_t tid)
{
	uint64_t guarded_stack[3] = { 0 };

	if (get_set(tid, SET_GUARDED_STACK, guarded_stack, sizeof(guarded_stack)) && guarded_stack[0] & 1)
		return "has a guarded control stack";
	if (has_scalable_vectors(tid, SET_STREAMING_VECTORS) ||
	    header_of(tid, SET_MATRIX).size > sizeof(struct user_sve_header))
		return "is using the matrix extension";
	return NULL;
}

/* A system call would clear all of the SVE registers but their NEON part. */
bool vector_state_get(pid_t tid, struct vector_state *state)
{
	state->set = has_scalable_vectors(tid, SET_STREAMING_VECTORS) ? SET_STREAMING_VECTORS
	             : has_scalable_vectors(tid, NT_ARM_SVE)          ? NT_ARM_SVE
	                                                              : NT_PRFPREG;
	state->size = state->set == NT_PRFPREG ? sizeof(struct user_fpsimd_struct) : header_of(tid, state->set).size;
	if (state->size > sizeof(state->bytes) || !get_set(tid, state->set, state->bytes, state->size))
		state->size = 0;
	return state->size > 0;
}
