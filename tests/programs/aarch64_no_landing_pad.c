/* Its child frees an inherited block, whose size xtrack asks of a function that BTI lets no pointer lead to. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HEADER_BYTES = 16, INHERITED_BYTES = 1 << 20 };

static _Alignas(HEADER_BYTES) char pool[2 * INHERITED_BYTES];
static size_t taken;
static volatile size_t freed;

__attribute__((noinline)) static size_t malloc_usable_size(void *block)
{
	return ((size_t *)block)[-1];
}

__attribute__((noinline)) void *malloc(size_t size)
{
	size_t *block = (size_t *)(pool + taken + HEADER_BYTES);

	taken += (size / HEADER_BYTES + 2) * HEADER_BYTES;
	block[-1] = size;
	return block;
}

__attribute__((noinline)) void free(void *block)
{
	if (block)
		freed += malloc_usable_size(block);
}

__attribute__((noinline)) static int in_child(void *inherited)
{
	free(inherited);
	return !malloc(1);
}

int main(void)
{
	void *block = malloc(INHERITED_BYTES);
	int status;

	if (fork() == 0)
		_exit(in_child(block));
	wait(&status);
	printf("the child has ended with %d\n", status);
	return 0;
}
