/* The malloc family. A call that is not recorded ends in a jump to the real function. */
#include "preload/heap_events.h"
#include "preload/linkage.h"
#include "preload/sampled_blocks.h"
#include "preload/session.h"

ALWAYS_INLINE bool allocation_passes(enum hook_mode mode, size_t size)
{
	return (mode == MODE_SAMPLED && sampler_passes(&this_thread.sampler, size)) || mode == MODE_OFF;
}

ALWAYS_INLINE bool release_passes(enum hook_mode mode, const void *block)
{
	return (mode == MODE_SAMPLED && !sampled_blocks_may_hold((uintptr_t)block)) || mode == MODE_OFF;
}

ALWAYS_INLINE void *allocated_exactly(void *block, size_t size, struct caller caller)
{
	if (unlikely(!block))
		return NULL;
	heap_publish_allocation((uintptr_t)block, size, caller);
	if (unlikely(is_outside_main_heap(block) || break_has_moved()))
		kernel_traffic_after_allocation(block, (struct freed_chunk){ 0 }, caller);
	KEEP_FRAME();
	return block;
}

HOOK(HOOK_MEMORY, void *, malloc, size_t size)
{
	enum hook_mode mode = shim_mode();

	if (mode == MODE_EXACT)
		return allocated_exactly(next_malloc(size), size, CALLER);
	if (likely(allocation_passes(mode, size)))
		return next_malloc(size);
	return ALLOCATE(NULL, size, next_malloc(size));
}

HOOK(HOOK_MEMORY, void *, calloc, size_t count, size_t size)
{
	enum hook_mode mode = shim_mode();

	if (mode == MODE_EXACT)
		return allocated_exactly(next_calloc(count, size), count * size, CALLER);
	if (likely(allocation_passes(mode, count * size)))
		return next_calloc(count, size);
	return ALLOCATE(NULL, array_bytes(count, size), next_calloc(count, size));
}

HOOK(HOOK_MEMORY, void *, realloc, void *old, size_t size)
{
	enum hook_mode mode = shim_mode();

	if (mode == MODE_EXACT && !old)
		return allocated_exactly(next_realloc(NULL, size), size, CALLER);
	if (release_passes(mode, old) && allocation_passes(mode, size))
		return next_realloc(old, size);
	return ALLOCATE(old, size, next_realloc(old, size));
}

ALWAYS_INLINE void free_exactly(void (*real_free)(void *), void *block, struct caller caller)
{
	if (!block)
		return;
	heap_publish(RECORD_FREE, (uintptr_t)block, caller);
	if (is_outside_main_heap(block)) {
		struct freed_chunk chunk = kernel_traffic_before_free(block);

		real_free(block);
		kernel_traffic_after_free(chunk, caller);
	} else {
		real_free(block);
		if (unlikely(break_has_moved()))
			kernel_traffic_check_break(caller);
	}
	KEEP_FRAME();
}

HOOK(HOOK_MEMORY, void, free, void *old)
{
	/* A free by the loader may be the end of a dlclose, which counts in every mode. */
	bool by_loader = code_range_holds(linkage.loader, (uintptr_t)__builtin_return_address(0));
	enum hook_mode mode = unlikely(by_loader) ? MODE_GENERAL : shim_mode();

	if (mode == MODE_EXACT)
		free_exactly(next_free, old, CALLER);
	else if (likely(release_passes(mode, old)))
		next_free(old);
	else
		RELEASE(old, next_free(old));
}

/* glibc's would call realloc and be counted twice. */
HOOK(HOOK_MEMORY, void *, reallocarray, void *old, size_t count, size_t size)
{
	return ALLOCATE(old, array_bytes(count, size), next_realloc(old, array_bytes(count, size)));
}

/* Where the allocator lacks these two, the shim now provides them, and free() does what they do. */
HOOK(HOOK_MEMORY, void, free_sized, void *old, size_t size UNUSED)
{
	RELEASE(old, next_free(old));
}

HOOK(HOOK_MEMORY, void, free_aligned_sized, void *old, size_t alignment UNUSED, size_t size UNUSED)
{
	RELEASE(old, next_free(old));
}

HOOK(HOOK_MEMORY, void *, memalign, size_t alignment, size_t size)
{
	return ALLOCATE(NULL, size, next_memalign(alignment, size));
}

HOOK(HOOK_MEMORY, void *, aligned_alloc, size_t alignment, size_t size)
{
	return ALLOCATE(NULL, size, next_aligned_alloc(alignment, size));
}

HOOK(HOOK_MEMORY, int, posix_memalign, void **result, size_t alignment, size_t size)
{
	int error;

	ALLOCATE(NULL, size, (error = next_posix_memalign(result, alignment, size)) == 0 ? *result : NULL);
	return error;
}

HOOK(HOOK_MEMORY, void *, valloc, size_t size)
{
	return ALLOCATE(NULL, size, next_valloc(size));
}

HOOK(HOOK_MEMORY, void *, pvalloc, size_t size)
{
	return ALLOCATE(NULL, size, next_pvalloc(size));
}

HOOK(HOOK_PROCESS, int, malloc_trim, size_t padding)
{
	int released;

	RELEASE(NULL, released = next_malloc_trim(padding));
	return released;
}
