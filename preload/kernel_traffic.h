/*
 * glibc's malloc calls the kernel through entry points that no preload sees. So its calls are inferred around each
 * real call: from the program break, from a chunk's header, and from the header of a thread arena's heap.
 */
#pragma once
#include "preload/shim.h"

enum { CHUNK_IS_MAPPED = 2, CHUNK_IN_THREAD_ARENA = 4, CHUNK_FLAGS = 7 };

enum { HEAP_BYTES = 64 << 20, HEAP_SLOTS = 4096 };

/* The start of glibc's heap_info, at a multiple of HEAP_BYTES. */
struct heap_header {
	const void *arena, *previous;
	size_t size, writable_size;
};

/* A heap of a thread arena, as it was last seen. */
struct arena_heap {
	const struct heap_header *_Atomic header;
	_Atomic size_t size, writable_size;
};

extern HIDDEN struct arena_heap arena_heaps[HEAP_SLOTS];
extern void *__curbrk;
extern HIDDEN void *_Atomic seen_break;

/* What is needed of a block after it has been freed. */
struct freed_chunk {
	uint64_t mapped_bytes;
	struct arena_heap *heap;
};

void kernel_traffic_start(void);

/* The program has moved the break itself. */
static inline void kernel_traffic_accept_break(void)
{
	seen_break = __curbrk;
}

/* relaxed: the exchange in kernel_traffic_check_break() decides who reports a move. */
ALWAYS_INLINE bool break_has_moved(void)
{
	return __atomic_load_n(&__curbrk, __ATOMIC_RELAXED) != atomic_load_explicit(&seen_break, memory_order_relaxed);
}

struct chunk_header {
	size_t previous_size, size; /* the latter with the flags */
};

ALWAYS_INLINE const struct chunk_header *chunk_header_of(const void *block)
{
	return cpu_with_memory_tag((const struct chunk_header *)block - 1);
}

ALWAYS_INLINE bool is_outside_main_heap(const void *block)
{
	return chunk_header_of(block)->size & (CHUNK_IS_MAPPED | CHUNK_IN_THREAD_ARENA);
}

ALWAYS_INLINE const struct heap_header *heap_header_of(const void *block)
{
	return (const struct heap_header *)(cpu_untagged((uintptr_t)block) & -(uintptr_t)HEAP_BYTES);
}

/* The heap of a block in a thread arena, if that is found at the first try. */
ALWAYS_INLINE struct arena_heap *known_heap_of(const void *block)
{
	struct arena_heap *heap = &arena_heaps[(uintptr_t)block / HEAP_BYTES % HEAP_SLOTS];

	return chunk_header_of(block)->size & CHUNK_IN_THREAD_ARENA &&
	                       atomic_load_explicit(&heap->header, memory_order_acquire) == heap_header_of(block)
	               ? heap
	               : NULL;
}

/* Any heap but an arena's first may be unmapped by a free. */
ALWAYS_INLINE struct arena_heap *known_first_heap_of(const void *block)
{
	struct arena_heap *heap = known_heap_of(block);

	return heap && !heap_header_of(block)->previous ? heap : NULL;
}

ALWAYS_INLINE bool heap_has_changed(const struct arena_heap *heap)
{
	const struct heap_header *header = atomic_load_explicit(&heap->header, memory_order_relaxed);

	return header && header->size != atomic_load_explicit(&heap->size, memory_order_relaxed);
}

ALWAYS_INLINE size_t glibc_usable_size(const void *block)
{
	return (chunk_header_of(block)->size & ~(size_t)CHUNK_FLAGS) - sizeof(size_t);
}

void kernel_traffic_check_break(struct caller caller);
struct freed_chunk kernel_traffic_before_free(const void *block);
void kernel_traffic_after_free(struct freed_chunk chunk, struct caller caller);

/* `replaced` is the block that a realloc gave up, or all zero. */
void kernel_traffic_after_allocation(const void *block, struct freed_chunk replaced, struct caller caller);
