#include "preload/seccomp_program.h"

#include <string.h>

struct machine {
	uint32_t a, x, scratch[BPF_MEMWORDS];
};

static uint32_t load(const struct machine *machine, struct sock_filter step, const struct seccomp_data *call)
{
	uint32_t word = 0;

	switch (BPF_MODE(step.code)) {
	case BPF_ABS:
		if (step.k <= sizeof(*call) - sizeof(word))
			memcpy(&word, (const char *)call + step.k, sizeof(word));
		return word;
	case BPF_MEM:
		return machine->scratch[step.k % BPF_MEMWORDS];
	case BPF_LEN:
		return sizeof(*call);
	default:
		return step.k;
	}
}

static uint32_t compute(uint16_t operation, uint32_t left, uint32_t right)
{
	switch (operation) {
	case BPF_ADD:
		return left + right;
	case BPF_SUB:
		return left - right;
	case BPF_MUL:
		return left * right;
	case BPF_DIV:
		return left / right;
	case BPF_OR:
		return left | right;
	case BPF_AND:
		return left & right;
	case BPF_XOR:
		return left ^ right;
	case BPF_LSH:
		return left << right % 32;
	case BPF_RSH:
		return left >> right % 32;
	default:
		return -left;
	}
}

static uint32_t jump_distance(struct sock_filter step, uint32_t left, uint32_t right)
{
	switch (BPF_OP(step.code)) {
	case BPF_JEQ:
		return left == right ? step.jt : step.jf;
	case BPF_JGT:
		return left > right ? step.jt : step.jf;
	case BPF_JGE:
		return left >= right ? step.jt : step.jf;
	case BPF_JSET:
		return left & right ? step.jt : step.jf;
	default:
		return step.k;
	}
}

uint32_t seccomp_program_run(const struct sock_filter *program, size_t length, const struct seccomp_data *call)
{
	struct machine machine = { 0 };

	for (size_t at = 0; at < length; at++) {
		struct sock_filter step = program[at];
		uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.x : step.k;

		switch (BPF_CLASS(step.code)) {
		case BPF_LD:
			machine.a = load(&machine, step, call);
			break;
		case BPF_LDX:
			machine.x = load(&machine, step, call);
			break;
		case BPF_ST:
			machine.scratch[step.k % BPF_MEMWORDS] = machine.a;
			break;
		case BPF_STX:
			machine.scratch[step.k % BPF_MEMWORDS] = machine.x;
			break;
		case BPF_ALU:
			if (BPF_OP(step.code) == BPF_DIV && operand == 0)
				return SECCOMP_RET_KILL;
			machine.a = compute(BPF_OP(step.code), machine.a, operand);
			break;
		case BPF_JMP:
			at += jump_distance(step, machine.a, operand);
			break;
		case BPF_RET:
			return BPF_RVAL(step.code) == BPF_A ? machine.a : step.k;
		default:
			if (BPF_MISCOP(step.code) == BPF_TAX)
				machine.x = machine.a;
			else
				machine.a = machine.x;
		}
	}
	return SECCOMP_RET_KILL;
}
