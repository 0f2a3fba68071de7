/* Allocates from a frame whose size depends on the length of the SVE vectors. Exits 1 if their values change. */
#include <arm_sve.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

static void *volatile kept;

NOINLINE static void innermost(void)
{
	kept = malloc(100);
	kept = NULL;
}

NOINLINE static svint64_t with_vectors(svint64_t a, svint64_t b)
{
	innermost();
	return svadd_x(svptrue_b64(), a, b);
}

NOINLINE static int outer(int64_t step)
{
	svint64_t sum = with_vectors(svindex_s64(0, step), svindex_s64(5, -step));

	return svaddv(svptrue_b64(), sum) != 5 * (int64_t)svcntd();
}

int main(void)
{
	for (int step = 0; step < 2000; step++)
		if (outer(step))
			return 1;
	return 0;
}
