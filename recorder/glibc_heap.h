/* The heaps of glibc's thread arenas, as another process sees them. */
#pragma once
#include <unistd.h>

#include "common/protocol/base.h"

/* glibc aligns each to its largest size. */
#define THREAD_HEAP_BYTES ((uint64_t)(8 * sizeof(long)) << 20)

struct thread_heap_header {
	uintptr_t arena, previous, size, writable_size;
};

/* Whether one starts at this address, which is so aligned. `memory_fd` is the process's "mem". */
static inline bool thread_heap_read(int memory_fd, uint64_t address, struct thread_heap_header *header)
{
	enum { MAX_HEADER_BYTES = 128 };

	return pread(memory_fd, header, sizeof(*header), (off_t)address) == sizeof(*header) && header->arena != 0 &&
	       header->arena % THREAD_HEAP_BYTES <= MAX_HEADER_BYTES && header->previous % THREAD_HEAP_BYTES == 0 &&
	       header->size != 0 && header->size <= header->writable_size && header->writable_size <= THREAD_HEAP_BYTES;
}
