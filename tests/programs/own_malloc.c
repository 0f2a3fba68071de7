/* An executable with a malloc of its own. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 16 };

static _Alignas(ALIGNMENT) char arena[1 << 20];
static size_t used;
static char *text;

void *malloc(size_t size)
{
	void *block = arena + used;

	if (size >= sizeof(arena) - used)
		return NULL;
	used += (size / ALIGNMENT + 1) * ALIGNMENT;
	return block;
}

void free(void *block)
{
	(void)block;
}

void *calloc(size_t count, size_t size)
{
	return malloc(count * size);
}

void *realloc(void *old, size_t size)
{
	void *block = malloc(size);

	return old && block ? memmove(block, old, size) : block;
}

int main(void)
{
	text = strdup("done");
	puts(text);
	return 0;
}
