/* The first half of stack_capture(), for inlining. */
#pragma once
#include "preload/unwind/stack.h"
#if HAVE_CACHED_UNWINDER
#include "preload/unwind/cached/stack_memo.h"
#endif

/* The hash of the caller's stack if that has only native frames and the memo holds it, or else NULL. */
ALWAYS_INLINE const uint64_t *stack_recall_plain(const struct stack_memory *memory UNUSED, struct caller caller UNUSED)
{
#if HAVE_CACHED_UNWINDER
	const struct memo_entry *entry = likely(atomic_load_explicit(&shim.has_plain_stacks, memory_order_relaxed))
	                                         ? stack_memo_find(memory, caller)
	                                         : NULL;

	if (likely(entry))
		return &entry->hash;
#endif
	return NULL;
}
