/*
 * The malloc family. The four busy hooks only choose a path and jump to it, with no frame of their own. So a call that
 * is not recorded costs a few instructions, and each path sees the program as its caller. *_exact is the fast path for
 * MODE_EXACT; *_slow handles every mode.
 */
#include "preload/hooks/malloc.h"

#include <gnu/libc-version.h>

#include "preload/heap_events.h"
#include "preload/linkage.h"
#include "preload/sampled_blocks.h"
#include "preload/session.h"

ALWAYS_INLINE bool skips_allocation(enum hook_mode mode, size_t size)
{
	return (mode == MODE_SAMPLED && !this_thread.allocator_call && sampler_passes(&this_thread.sampler, size)) ||
	       mode == MODE_OFF;
}

ALWAYS_INLINE bool skips_free(enum hook_mode mode, const void *block)
{
	return (mode == MODE_SAMPLED && !sampled_blocks_may_hold((uintptr_t)block)) || mode == MODE_OFF;
}

ALWAYS_INLINE void *record_exact(void *block, size_t size, struct caller caller)
{
	if (unlikely(!block))
		return NULL;
	heap_publish_allocation((uintptr_t)block, size, caller);

	const struct arena_heap *heap = is_outside_main_heap(block) ? known_heap_of(block) : NULL;

	if (unlikely(is_outside_main_heap(block) ? !heap || heap_has_changed(heap) : break_has_moved()))
		kernel_traffic_after_allocation(block, (struct freed_chunk){ 0 }, caller);
	KEEP_FRAME();
	return block;
}

static void *(*next_malloc)(size_t size);
static void *(*next_calloc)(size_t count, size_t size);
static void *(*next_realloc)(void *old, size_t size);
static void (*next_free)(void *old);

NOINLINE static void *malloc_exact(size_t size)
{
	return record_exact(next_malloc(size), size, CALLER);
}

NOINLINE static void *malloc_slow(size_t size)
{
	return ALLOCATE(NULL, size, next_malloc(size));
}

HOOK(HOOK_MEMORY, void *, malloc, size_t size)
{
	enum hook_mode mode = shim_mode();

	if (skips_allocation(mode, size))
		return next_malloc(size);
	return mode == MODE_EXACT ? malloc_exact(size) : malloc_slow(size);
}

NOINLINE static void *calloc_exact(size_t count, size_t size)
{
	return record_exact(next_calloc(count, size), count * size, CALLER);
}

NOINLINE static void *calloc_slow(size_t count, size_t size)
{
	return ALLOCATE(NULL, array_bytes(count, size), next_calloc(count, size));
}

HOOK(HOOK_MEMORY, void *, calloc, size_t count, size_t size)
{
	enum hook_mode mode = shim_mode();

	if (skips_allocation(mode, count * size))
		return next_calloc(count, size);
	return mode == MODE_EXACT ? calloc_exact(count, size) : calloc_slow(count, size);
}

NOINLINE static void *realloc_null_exact(size_t size)
{
	return record_exact(next_realloc(NULL, size), size, CALLER);
}

NOINLINE static void *realloc_slow(void *old, size_t size)
{
	return ALLOCATE(old, size, next_realloc(old, size));
}

HOOK(HOOK_MEMORY, void *, realloc, void *old, size_t size)
{
	enum hook_mode mode = shim_mode();

	if (skips_free(mode, old) && skips_allocation(mode, size))
		return next_realloc(old, size);
	return mode == MODE_EXACT && !old ? realloc_null_exact(size) : realloc_slow(old, size);
}

NOINLINE static void free_with_any_header(void *block, struct caller caller)
{
	if (unlikely(shim.welcome.sizes_frees))
		heap_publish_free(RECORD_FREED_SIZE, glibc_usable_size(block), caller);
	heap_publish_free(RECORD_FREE, (uintptr_t)block, caller);

	bool is_outside = is_outside_main_heap(block);
	struct freed_chunk chunk = is_outside ? kernel_traffic_before_free(block) : (struct freed_chunk){ 0 };

	next_free(block);
	if (is_outside)
		kernel_traffic_after_free(chunk, caller);
	else if (break_has_moved())
		kernel_traffic_check_break(caller);
}

NOINLINE static void free_exact(void *block)
{
	struct arena_heap *heap = is_outside_main_heap(block) ? known_first_heap_of(block) : NULL;

	if (unlikely(shim.welcome.sizes_frees || (is_outside_main_heap(block) && !heap) ||
	             !heap_try_publish_free((uintptr_t)block, CALLER))) {
		free_with_any_header(block, CALLER);
	} else {
		next_free(block);
		if (heap && unlikely(heap_has_changed(heap)))
			kernel_traffic_after_free((struct freed_chunk){ .heap = heap }, CALLER);
		else if (!heap && unlikely(break_has_moved()))
			kernel_traffic_check_break(CALLER);
	}
	KEEP_FRAME();
}

NOINLINE static void free_slow(void *old)
{
	RELEASE(old, next_free(old));
}

HOOK(HOOK_MEMORY, void, free, void *old)
{
	/* A free by the loader may be the end of a dlclose, which counts in every mode. */
	bool by_loader = code_range_holds(linkage.loader, (uintptr_t)__builtin_return_address(0));
	enum hook_mode mode = unlikely(by_loader) ? MODE_SLOW : shim_mode();

	if (skips_free(mode, old))
		next_free(old);
	else if (mode != MODE_EXACT)
		free_slow(old);
	else if (old)
		free_exact(old);
}

/* A function that glibc builds on realloc or free, whoever defines those. */
struct derived_function {
	const char *base_name;
	void *_Atomic route;
};

static bool share_module(const void *one, const void *other)
{
	struct elf_image image;

	return elf_image_at(&image, one) && (uintptr_t)other - image.elf.start < image.elf.end - image.elf.start;
}

/*
 * Returns NULL if `next_base` can serve the call. If the program or a library has its own version of either function,
 * returns what would run without the shim. Should that call the hook of the base function, it is counted there.
 */
static void *route_of(struct derived_function *function, void *next, void *next_base, void *base_hook)
{
	if (unlikely(!function->route)) {
		void *base = linkage_find(function->base_name);
		bool has_own_base = base && base != next_base && base != base_hook;
		bool is_plain = !next || share_module(next, next_base) || share_module(next, gnu_get_libc_version());

		function->route = has_own_base || !is_plain ? next ?: base : next_base;
	}
	return function->route == next_base ? NULL : function->route;
}

/* glibc's would call realloc and be counted twice. */
HOOK(HOOK_MEMORY, void *, reallocarray, void *old, size_t count, size_t size)
{
	static struct derived_function function = { .base_name = "realloc" };

	session_start();
	if (route_of(&function, next_reallocarray, next_realloc, hook_realloc))
		return next_reallocarray(old, count, size);
	return ALLOCATE(old, array_bytes(count, size), next_realloc(old, array_bytes(count, size)));
}

/* Where the allocator lacks these two, the shim now provides them, and free() does what they do. */
HOOK(HOOK_MEMORY, void, free_sized, void *old, size_t size)
{
	static struct derived_function function = { .base_name = "free" };

	session_start();

	__typeof__(next_free_sized) route = route_of(&function, next_free_sized, next_free, hook_free);

	if (route)
		route(old, size);
	else
		RELEASE(old, next_free(old));
}

HOOK(HOOK_MEMORY, void, free_aligned_sized, void *old, size_t alignment, size_t size)
{
	static struct derived_function function = { .base_name = "free" };

	session_start();

	__typeof__(next_free_aligned_sized) route = route_of(&function, next_free_aligned_sized, next_free, hook_free);

	if (route)
		route(old, alignment, size);
	else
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

void malloc_hooks_find_wrapper(void)
{
	const void *const others[] = { next_calloc,        next_realloc,        next_free,   next_memalign,
		                       next_aligned_alloc, next_posix_memalign, next_valloc, next_pvalloc };
	struct elf_image image;

	for (size_t i = 0; i < LENGTH(others) && shim.preloaded && linkage.allocator.size == 0; i++)
		if (!share_module(next_malloc, others[i]) && elf_image_at(&image, others[i]))
			linkage.allocator = (struct code_range){ image.elf.start, image.elf.end - image.elf.start };
}

HOOK(HOOK_PROCESS, int, malloc_trim, size_t padding)
{
	int released;

	RELEASE(NULL, released = next_malloc_trim(padding));
	return released;
}
