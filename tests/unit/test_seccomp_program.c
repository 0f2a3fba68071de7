/* Random filters must give what the kernel makes of them, and programs that it would refuse must do no harm. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "preload/seccomp_program.h"

enum { RANDOM_STEPS = 24, MAX_STEPS = 64, FILTERS = 300, CALLS = 20, ARGUMENTS = 6, NO_SECCOMP = 77 };

#define PICK(...) ((const uint32_t[]){ __VA_ARGS__ }[random() % LENGTH(((const uint32_t[]){ __VA_ARGS__ }))])
#define STATEMENT(code, k) ((struct sock_filter)BPF_STMT(code, k))

static uint32_t random_word(void)
{
	return random() % 2 ? random() % 8 : (uint32_t)random() * 3;
}

static struct sock_filter random_step(uint8_t steps_left)
{
	uint16_t source = PICK(BPF_K, BPF_X);

	switch (random() % 8) {
	case 0:
		return STATEMENT(BPF_LD | BPF_W | BPF_ABS,
		                 offsetof(struct seccomp_data, args) + random() % (2L * ARGUMENTS) * sizeof(uint32_t));
	case 1:
		return STATEMENT(PICK(BPF_LD | BPF_IMM, BPF_LDX | BPF_IMM, BPF_LD | BPF_LEN, BPF_LDX | BPF_LEN),
		                 random_word());
	case 2:
		return STATEMENT(PICK(BPF_ST, BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM), 0);
	case 3:
		return STATEMENT(PICK(BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_ALU | BPF_NEG, BPF_JMP | BPF_JA), 0);
	case 4:
		return (struct sock_filter)BPF_JUMP(BPF_JMP | PICK(BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET) | source,
		                                    random_word(), random() % steps_left, random() % steps_left);
	case 5:
		return STATEMENT(BPF_ALU | PICK(BPF_LSH, BPF_RSH, BPF_DIV), 1 + random() % 31);
	default:
		return STATEMENT(BPF_ALU | PICK(BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR) | source,
		                 random_word());
	}
}

/* It judges only getppid, and shows its accumulator in the error number. */
static unsigned short random_filter(struct sock_filter *steps)
{
	struct sock_filter *next = steps;

	*next++ = STATEMENT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
	*next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0);
	*next++ = STATEMENT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	*next++ = STATEMENT(BPF_ST, 0);
	for (int left = RANDOM_STEPS; left > 0; left--)
		*next++ = random_step(MIN(left, 4));
	*next++ = STATEMENT(BPF_ALU | BPF_MUL | BPF_K, 0x9e3779b1);
	*next++ = STATEMENT(BPF_ALU | BPF_RSH | BPF_K, 21);
	*next++ = STATEMENT(BPF_ALU | BPF_OR | BPF_K, SECCOMP_RET_ERRNO | 0x800);
	*next++ = STATEMENT(BPF_RET | BPF_A, 0);
	return next - steps;
}

static int compare_with_kernel(struct sock_fprog filter)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
		return prctl(PR_GET_SECCOMP) < 0 ? NO_SECCOMP : 2;
	for (int i = 0; i < CALLS; i++) {
		struct seccomp_data call = { .nr = SYS_getppid };

		for (int argument = 0; argument < ARGUMENTS; argument++)
			call.args[argument] = (uint64_t)random_word() << 32 | random_word();
		syscall(call.nr, call.args[0], call.args[1], call.args[2], call.args[3], call.args[4], call.args[5]);
		if ((SECCOMP_RET_ERRNO | errno) != seccomp_program_run(filter.filter, filter.len, &call))
			return 1;
	}
	return 0;
}

static void verdicts_are_the_kernels(void **state UNUSED)
{
	for (unsigned seed = 0; seed < FILTERS; seed++) {
		struct sock_filter steps[MAX_STEPS];
		int status;

		srandom(seed);
		if (fork() == 0)
			_exit(compare_with_kernel((struct sock_fprog){ random_filter(steps), steps }));
		wait(&status);
		if (status == W_EXITCODE(NO_SECCOMP, 0))
			skip();
		assert_int_equal(status, 0);
	}
}

static void a_program_without_a_return_kills(void **state UNUSED)
{
	srandom(1);
	for (int round = 0; round < 100000; round++) {
		struct sock_filter steps[8];

		for (size_t i = 0; i < LENGTH(steps); i++) {
			steps[i] = (struct sock_filter){ random(), random() % 4, random() % 4, random_word() };
			steps[i].code ^= BPF_CLASS(steps[i].code) == BPF_RET;
		}
		assert_int_equal(seccomp_program_run(steps, LENGTH(steps), &(struct seccomp_data){ 0 }),
		                 SECCOMP_RET_KILL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(verdicts_are_the_kernels),
		cmocka_unit_test(a_program_without_a_return_kills),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
