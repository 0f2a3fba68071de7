/* Allocation that never returns NULL, and growable arrays. Not for the shim. */
#pragma once
#include <stdlib.h>

#include "common/protocol/base.h"

/* The handler must not return. The default prints a message and exits with status 2. */
void memory_on_exhaustion(void (*handler)(void));

_Noreturn void memory_exhausted(void);

void *xcalloc(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *xreallocarray(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void *xduplicate(const void *items, size_t count, size_t size); /* NULL if there are none */
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* For a large array that is read at random, before it is first written. Returns it. */
void *prefer_huge_pages(void *array, size_t bytes);

/* Before a local pointer or VEC: it is freed when it goes out of scope, and errno is kept. */
#define AUTO_FREE __attribute__((cleanup(free_variable)))
void free_variable(void *variable);

/* A zeroed VEC is empty. The macros evaluate `vec` more than once, and growing moves the items. */
#define VEC(type)                                                                                                      \
	struct {                                                                                                       \
		type *items;                                                                                           \
		size_t count, capacity;                                                                                \
	}

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size) __attribute__((returns_nonnull));

#define vec_reserve(vec, needed)                                                                                       \
	(unlikely(!(vec)->items || (needed) > (vec)->capacity)                                                         \
	         ? (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, needed, sizeof(*(vec)->items)))      \
	         : (void)0)

#define vec_push(vec, ...)                                                                                             \
	({                                                                                                             \
		__typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                                     \
		vec_reserve(vec, (vec)->count + 1);                                                                    \
		(vec)->items[(vec)->count++] = pushed_;                                                                \
	})

/* Appends zeroed items until there are at least `wanted`. */
#define vec_extend(vec, wanted)                                                                                        \
	({                                                                                                             \
		size_t wanted_ = (wanted);                                                                             \
		vec_reserve(vec, wanted_);                                                                             \
		if (wanted_ > (vec)->count) {                                                                          \
			__builtin_memset((vec)->items + (vec)->count, 0,                                               \
			                 (wanted_ - (vec)->count) * sizeof(*(vec)->items));                            \
			(vec)->count = wanted_;                                                                        \
		}                                                                                                      \
	})

/* For a VEC that was copied as a struct: gives it items of its own. */
#define vec_unshare(vec)                                                                                               \
	((vec)->items = xduplicate((vec)->items, (vec)->count, sizeof(*(vec)->items)),                                 \
	 (void)((vec)->capacity = (vec)->count))

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))
#define vec_for(item, vec)                                                                                             \
	for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
#define vec_sort(vec, compare)                                                                                         \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

/* The result that qsort() expects of a comparison. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef VEC(const char *) word_list;
