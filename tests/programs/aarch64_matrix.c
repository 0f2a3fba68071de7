/* A target for attaching, with a thread that holds patterns in the state of the matrix extension (SME). */
#include "attach_common.h"

enum { MAX_VECTOR_BYTES = 256, VECTORS = 32 };

#define EACH_VECTOR ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
#define MOVE_ALL(operation, base)                                                                                      \
	EACH_VECTOR operation " z\\n, [" base ", #\\n, mul vl]; .endr; mov w12, #0; addvl x10, " base ", #31\n"        \
			      "1: addvl x10, x10, #1; " operation " za[w12, 0], [x10]\n"                               \
			      "add w12, w12, #1; cmp w12, %w[length]; b.lo 1b\n"

static void *stream(void *unused)
{
	static unsigned char before[(VECTORS + MAX_VECTOR_BYTES) * MAX_VECTOR_BYTES], after[sizeof(before)];
	long length;

	__asm__(".arch_extension sme; rdsvl %0, #1" : "=r"(length));
	for (long i = 0; i < (VECTORS + length) * length; i++)
		before[i] = i * 7 + i / 256;
	say_ready();
	/* clang-format off */
	__asm__ volatile(".arch_extension sme; smstart\n" MOVE_ALL("ldr", "%[before]")
	                 "2: ldr w10, [%[input]]; cbz w10, 2b\n"
	                 MOVE_ALL("str", "%[after]") "smstop"
	                 :
	                 : [before] "r"(before), [after] "r"(after), [input] "r"(&has_input), [length] "r"(length)
	                 : "x10", "x12", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "cc", "memory");
	/* clang-format on */
	CHECK(memcmp(before, after, sizeof(before)) == 0);
	return unused;
}

static void alone(void)
{
	signal_input();
	stream(NULL);
}

static void beside_another_thread(void)
{
	pthread_t thread;

	signal_input();
	CHECK(pthread_create(&thread, NULL, stream, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

int main(int argc __attribute__((unused)), char **argv)
{
	static const struct mode modes[] = { MODE(alone), MODE(beside_another_thread), { 0 } };

	run_mode(modes, argv[1]);
	return 0;
}
