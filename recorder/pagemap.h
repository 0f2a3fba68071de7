/* /proc/PID/pagemap, which has an entry for each page. */
#pragma once
#include <unistd.h>

#include "common/protocol/base.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_OF_FILE (UINT64_C(1) << 61)
#define PAGEMAP_GUARD (UINT64_C(1) << 58)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

/* Returns how many entries it has read. */
static inline size_t pagemap_read(int fd, uint64_t address, uint64_t *entries, size_t count)
{
	ssize_t size =
		pread(fd, entries, count * sizeof(*entries), (off_t)(address / getpagesize() * sizeof(*entries)));

	return MAX(size, 0) / sizeof(*entries);
}

/* Whether the page has any of these bits. */
static inline bool pagemap_has(int fd, uint64_t address, uint64_t bits)
{
	uint64_t entry;

	return pagemap_read(fd, address, &entry, 1) == 1 && entry & bits;
}
