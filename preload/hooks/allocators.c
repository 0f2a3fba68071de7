/*
 * Entry points that only some allocators have: their own operator new, jemalloc's, mimalloc's and
 * tcmalloc's. Every argument is a word, so one signature serves them all.
 */
#include <string.h>

#include "preload/heap_events.h"
#include "preload/linkage.h"

#define ARGUMENTS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d

#define ENTRY_POINT(name, body)                                                                                        \
	static void *(*next_##name)(ARGUMENTS);                                                                        \
	static void *hook_##name(ARGUMENTS)                                                                            \
	{                                                                                                              \
		return body;                                                                                           \
	}                                                                                                              \
	REGISTER_HOOK(HOOK_ALLOCATOR, #name, hook_##name, next_##name)

#define ALLOCATES(name, size) ENTRY_POINT(name, ALLOCATE(NULL, size, next_##name(a, b, c, d)))
#define RESIZES(name, size) ENTRY_POINT(name, ALLOCATE((void *)a, size, next_##name(a, b, c, d)))
#define FREES(name) ENTRY_POINT(name, RELEASE((void *)a, next_##name(a, b, c, d)))
#define COPIES_TEXT(name) ALLOCATES(name, block ? strlen(block) + 1 : 0)

FREES(cfree);
COPIES_TEXT(strdup);
COPIES_TEXT(strndup);

/* operator new and new[]: plain, nothrow, aligned, and both. */
ALLOCATES(_Znwm, a);
ALLOCATES(_Znam, a);
ALLOCATES(_ZnwmRKSt9nothrow_t, a);
ALLOCATES(_ZnamRKSt9nothrow_t, a);
ALLOCATES(_ZnwmSt11align_val_t, a);
ALLOCATES(_ZnamSt11align_val_t, a);
ALLOCATES(_ZnwmSt11align_val_tRKSt9nothrow_t, a);
ALLOCATES(_ZnamSt11align_val_tRKSt9nothrow_t, a);

/* operator delete and delete[], in the same forms and sized. */
FREES(_ZdlPv);
FREES(_ZdaPv);
FREES(_ZdlPvm);
FREES(_ZdaPvm);
FREES(_ZdlPvRKSt9nothrow_t);
FREES(_ZdaPvRKSt9nothrow_t);
FREES(_ZdlPvSt11align_val_t);
FREES(_ZdaPvSt11align_val_t);
FREES(_ZdlPvmSt11align_val_t);
FREES(_ZdaPvmSt11align_val_t);
FREES(_ZdlPvSt11align_val_tRKSt9nothrow_t);
FREES(_ZdaPvSt11align_val_tRKSt9nothrow_t);

ALLOCATES(mallocx, a);
RESIZES(rallocx, b);
FREES(dallocx);
FREES(sdallocx);

ALLOCATES(mi_malloc, a);
ALLOCATES(mi_zalloc, a);
ALLOCATES(mi_malloc_small, a);
ALLOCATES(mi_zalloc_small, a);
ALLOCATES(mi_malloc_aligned, a);
ALLOCATES(mi_zalloc_aligned, a);
ALLOCATES(mi_malloc_aligned_at, a);
ALLOCATES(mi_zalloc_aligned_at, a);
ALLOCATES(mi_new, a);
ALLOCATES(mi_new_nothrow, a);
ALLOCATES(mi_new_aligned, a);
ALLOCATES(mi_new_aligned_nothrow, a);
ALLOCATES(mi_new_n, array_bytes(a, b));
ALLOCATES(mi_calloc, array_bytes(a, b));
ALLOCATES(mi_mallocn, array_bytes(a, b));
ALLOCATES(mi_calloc_aligned, array_bytes(a, b));
COPIES_TEXT(mi_strdup);
COPIES_TEXT(mi_strndup);
RESIZES(mi_realloc, b);
RESIZES(mi_rezalloc, b);
RESIZES(mi_realloc_aligned, b);
RESIZES(mi_reallocn, array_bytes(b, c));
RESIZES(mi_recalloc, array_bytes(b, c));
FREES(mi_free);
FREES(mi_free_size);
FREES(mi_free_aligned);
FREES(mi_free_size_aligned);

ALLOCATES(tc_malloc, a);
ALLOCATES(tc_new, a);
ALLOCATES(tc_newarray, a);
ALLOCATES(tc_memalign, b);
ALLOCATES(tc_calloc, array_bytes(a, b));
RESIZES(tc_realloc, b);
FREES(tc_free);
FREES(tc_free_sized);
FREES(tc_delete);
FREES(tc_deletearray);
