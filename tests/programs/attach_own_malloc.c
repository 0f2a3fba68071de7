/* A program with its own allocator, whose entry points jump to a nameless helper that must not be entered twice. */
#include "attach_common.h"

enum { ALIGNMENT = 16, POOL_BYTES = 64 << 20 };

static _Alignas(ALIGNMENT) char pool[POOL_BYTES];
static size_t used;
static volatile int is_locked, waits_with_lock, spins_with_lock;

static __attribute__((noinline)) void *carve(size_t size)
{
	size_t *block = (size_t *)(pool + used + ALIGNMENT);

	CHECK(!is_locked);
	is_locked = 1;
	if (waits_with_lock)
		wait_for_input();
	for (volatile int i = 0; i < spins_with_lock; i++)
		;
	used += size ? (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT + ALIGNMENT : 0;
	CHECK(used < POOL_BYTES);
	block[-1] = size;
	waits_with_lock = is_locked = 0;
	return block;
}

__attribute__((noinline)) void *malloc(size_t size)
{
	return carve(size);
}

void *calloc(size_t count, size_t size)
{
	return carve(count * size);
}

void *realloc(void *old, size_t size)
{
	size_t old_size = old ? ((size_t *)old)[-1] : 0;

	return memcpy(carve(size), old ?: "", old_size < size ? old_size : size);
}

void free(void *block __attribute__((unused)))
{
}

static void waiting_inside(void)
{
	waits_with_lock = 1;
	kept = malloc(1);
}

static void mostly_inside(void)
{
	signal_input();
	say_ready();
	for (spins_with_lock = 2000; !has_input;) {
		kept = malloc(0); /* NOLINT: takes nothing from the pool */
		for (volatile int i = 0; i < 100; i++)
			;
	}
}

int main(int argc __attribute__((unused)), char **argv)
{
	run_mode((const struct mode[]){ MODE(waiting_inside), MODE(mostly_inside), { 0 } }, argv[1]);
	return 0;
}
