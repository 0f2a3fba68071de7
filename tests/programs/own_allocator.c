/* Its malloc and free call nothing, so the compiler keeps main's sums in registers that a call would usually spoil. */
#include <stdint.h>
#include <stdio.h>

enum { BLOCK_BYTES = 1 << 16 };

union block {
	union block *next;
	_Alignas(16) char bytes[BLOCK_BYTES];
};

static union block pool[256], *unused;
static size_t taken;
static void *volatile sink;

__attribute__((noinline)) void *malloc(size_t size)
{
	union block *block = unused;

	if (size > BLOCK_BYTES || (!block && taken == sizeof(pool) / sizeof(*pool)))
		return NULL;
	if (!block)
		return &pool[taken++];
	unused = block->next;
	return block;
}

__attribute__((noinline)) void free(void *old)
{
	union block *block = old;

	if ((uintptr_t)block - (uintptr_t)pool < sizeof(pool)) {
		block->next = unused;
		unused = block;
	}
}

int main(int argc, char **argv)
{
	double x = argc, y = 2, z = 3;
	uint64_t a = argc, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;

	for (int i = 0; i < 5000; i++) {
		sink = malloc(40);
		x += y / 3, y += z / 7, z += 1;
		a += b, b ^= c, c += d, d ^= e, e += f, f ^= g, g += h, h += a;
		if (i % 50)
			free(sink);
	}
	printf("%s %f %f %lu\n", argv[0], x, y, (unsigned long)(a + b + c + d + e + f + g + h));
	return 0;
}
