#include "common/base/memory.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE_WORTHY_BYTES = 4 << 20 };

static void report_exhaustion(void)
{
	fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
	exit(2);
}

static void (*on_exhaustion)(void) = report_exhaustion;

void memory_on_exhaustion(void (*handler)(void))
{
	on_exhaustion = handler;
}

void memory_exhausted(void)
{
	on_exhaustion();
	abort();
}

static void *checked(void *block, size_t size)
{
	if (!block)
		memory_exhausted();
	/* Page faults and TLB misses are the main cost of a large table. */
	if (size >= HUGE_PAGE_WORTHY_BYTES) {
		uintptr_t start = (uintptr_t)block & -(uintptr_t)getpagesize();

		madvise((void *)start, (uintptr_t)block + size - start, MADV_HUGEPAGE);
	}
	return block;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)), count * size);
}

void *xreallocarray(void *block, size_t count, size_t size)
{
	return checked(reallocarray(block, MAX(count, 1), MAX(size, 1)), count * size);
}

void *xduplicate(const void *items, size_t count, size_t size)
{
	return count ? memcpy(xreallocarray(NULL, count, size), items, count * size) : NULL;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text), 0);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return checked(text, 0);
}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = MAX(*capacity * 2, 4);

	*capacity = MAX(grown, needed);
	return xreallocarray(items, *capacity, item_size);
}

void free_variable(void *variable)
{
	int cause = errno;

	free(*(void **)variable);
	errno = cause;
}

void *prefer_huge_pages(void *array, size_t bytes)
{
	enum { HUGE_PAGE_BYTES = 2 << 20, WORTHWHILE_BYTES = 4 * HUGE_PAGE_BYTES };
	size_t skipped = -(uintptr_t)array % HUGE_PAGE_BYTES;

	if (bytes >= WORTHWHILE_BYTES)
		madvise((char *)array + skipped, (bytes - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
	return array;
}
