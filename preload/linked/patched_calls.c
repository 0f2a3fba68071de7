#include "preload/linked/patched_calls.h"

#include <string.h>

#include "preload/heap_events.h"
#include "preload/linked/collector.h"
#include "preload/session.h"

typedef uintptr_t allocator_function(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d);

/* The hooks' fast paths would count a call that this allocator passes on to glibc's a second time. */
COLD static void note_first_call(void)
{
	linkage.has_patched_allocator = true;
	session_start();
	session_check();
}

ALWAYS_INLINE uint64_t size_asked(enum call_shape shape, uintptr_t a, uintptr_t b, uintptr_t c, const char *block)
{
	switch (shape) {
	case SHAPE_ALLOCATES_A:
		return a;
	case SHAPE_ALLOCATES_B:
	case SHAPE_RESIZES_TO_B:
		return b;
	case SHAPE_ALLOCATES_A_TIMES_B:
		return array_bytes(a, b);
	case SHAPE_ALLOCATES_C_INTO_A:
		return c;
	case SHAPE_RESIZES_TO_B_TIMES_C:
		return array_bytes(b, c);
	default:
		return block ? strlen(block) + 1 : 0;
	}
}

NOINLINE static uintptr_t any_call(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, const uintptr_t *frame,
                                   const struct patched_function *function)
{
	const struct patch_area *area = function->area;
	allocator_function *original = (allocator_function *)function->original;
	enum call_shape shape = function->shape;
	struct allocator_call call;
	uintptr_t result;

	if (unlikely(!linkage.has_patched_allocator))
		note_first_call();
	if (unlikely(shape == SHAPE_SETS_COLLECTOR_CALLBACK))
		return original(collector_wrap_callback(area, a), b, c, d);
	allocator_call_begin_patched(&call, caller_of_frame(frame),
	                             (struct code_range){ area->code_start, area->code_size });
	call.usable_size = (size_t(*)(const void *))function->usable_size;
	if (unlikely(area->list_survivors)) {
		call.address_bits = COLLECTED_ADDRESS_BITS;
		if (call.recorded)
			collector_watch(area);
	}
	if (shape == SHAPE_FREES) {
		allocator_call_frees(&call, (void *)a);
		result = original(a, b, c, d);
		allocator_call_end(&call, NULL, 0);
		return result;
	}
	if (shape == SHAPE_RESIZES_TO_B || shape == SHAPE_RESIZES_TO_B_TIMES_C)
		allocator_call_resizes(&call, (void *)a);
	result = original(a, b, c, d);
	void *block = shape != SHAPE_ALLOCATES_C_INTO_A ? (void *)result : (int)result == 0 ? *(void **)a : NULL;

	allocator_call_end(&call, block, size_asked(shape, a, b, c, block));
	return result;
}

/* The fast path is for the program's own calls to malloc, free and their like, while every one is recorded. */
__attribute__((used)) uintptr_t patched_call(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, const uintptr_t *frame,
                                             const struct patched_function *function)
{
	const struct patch_area *area = function->area;
	struct caller caller = caller_of_frame(frame);
	bool frees = function->shape == SHAPE_FREES;
	struct allocator_call call;

	if (shim_mode() != MODE_NESTING || (!frees && function->shape != SHAPE_ALLOCATES_A) || area->list_survivors ||
	    !linkage.has_patched_allocator || this_thread.allocator_call || this_thread.unrecorded ||
	    shim.welcome.sizes_frees || code_range_holds(linkage.loader, caller.return_address))
		return any_call(a, b, c, d, frame, function);
	if (frees && a)
		heap_publish_free(RECORD_FREE, a, caller);
	/* Only what allocator_call_is_nested() reads. */
	call.code = (struct code_range){ area->code_start, area->code_size };
	call.check_word = check_word_of(&call);
	this_thread.allocator_call = &call;
	uintptr_t result = ((allocator_function *)function->original)(a, b, c, d);

	this_thread.allocator_call = NULL;
	if (!frees && result)
		heap_publish_allocation(result, a, caller);
	return result;
}

__attribute__((used)) int patched_call_unwinds(int version UNUSED, int actions)
{
	enum { CLEANUP_PHASE = 2, CONTINUE_UNWINDING = 8 };

	if (actions & CLEANUP_PHASE)
		this_thread.allocator_call = NULL;
	return CONTINUE_UNWINDING;
}
