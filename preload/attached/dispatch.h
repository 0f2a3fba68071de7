/*
 * After an attach, hooks are reached from the functions' own entries, so that a call is seen however the caller came by
 * the address. That also brings in calls that a preloaded shim never sees, such as realloc's to malloc. A dispatcher
 * lets those pass.
 */
#pragma once
#include "preload/linkage.h"

/* Every hooked function takes and returns words at most, so one signature serves them all. */
#define WORD_PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f SEVENTH_PARAMETER
#define WORD_ARGUMENTS a, b, c, d, e, f SEVENTH_ARGUMENT

typedef uintptr_t word_function(WORD_PARAMETERS);

/* Whether a call from the function's own module goes to the hook. */
bool dispatch_counts_own_call(const struct hook_dispatch *dispatch, uintptr_t return_address);

ALWAYS_INLINE word_function *dispatch_target(const struct hook_dispatch *dispatch, bool is_counted)
{
	return (word_function *)(is_counted ? dispatch->hook : (void *)dispatch->original);
}

/* `own_dispatcher` takes calls from the function's own module. It is separate so that other calls need no frame. */
ALWAYS_INLINE word_function *dispatch_choose(const struct hook_dispatch *dispatch, enum hook_class class,
                                             uintptr_t return_address, word_function *own_dispatcher)
{
	/* Between recordings only the loader's calls matter: see the hook of free. */
	if (class != HOOK_PROCESS && shim_mode() == MODE_OFF)
		return dispatch_target(dispatch, code_range_holds(linkage.loader, return_address));
	if (unlikely(return_address - dispatch->code_start < dispatch->code_size))
		return own_dispatcher;
	return dispatch_target(dispatch, !code_range_holds(linkage.own, return_address));
}

/* The original is called from a frame of the shim's, so that what it jumps to is known by its return address. */
#define DEFINE_DISPATCH(hook_class, text, function, next_function, count)                                              \
	static struct hook_dispatch dispatch_##function;                                                               \
	NOINLINE static uintptr_t enter_own_##function(WORD_PARAMETERS)                                                \
	{                                                                                                              \
		bool is_counted =                                                                                      \
			dispatch_counts_own_call(&dispatch_##function, (uintptr_t)__builtin_return_address(0));        \
		return dispatch_target(&dispatch_##function, is_counted)(WORD_ARGUMENTS);                              \
	}                                                                                                              \
	static uintptr_t enter_##function(WORD_PARAMETERS)                                                             \
	{                                                                                                              \
		uintptr_t return_address = (uintptr_t)__builtin_return_address(0);                                     \
		return dispatch_choose(&dispatch_##function, hook_class, return_address,                               \
		                       enter_own_##function)(WORD_ARGUMENTS);                                          \
	}                                                                                                              \
	static uintptr_t call_original_##function(WORD_PARAMETERS)                                                     \
	{                                                                                                              \
		uintptr_t result = ((word_function *)dispatch_##function.original)(WORD_ARGUMENTS);                    \
		KEEP_FRAME();                                                                                          \
		return result;                                                                                         \
	}                                                                                                              \
	static struct hook_dispatch dispatch_##function                                                                \
		__attribute__((used, section(DISPATCH_SECTION), aligned(sizeof(void *)))) = {                          \
			.name = text,                                                                                  \
			.enter = (void *)enter_##function,                                                             \
			.hook = (void *)function,                                                                      \
			.call_original = (void *)call_original_##function,                                             \
			.next = (void **)&next_function,                                                               \
			.class = hook_class,                                                                           \
			.argument_count = count,                                                                       \
		}

/* The hook of this name if it replaces that function, or NULL. */
void *dispatch_hook_of(const char *name, const void *function);

/* The code of a library that replaces part of glibc's allocator, such as calloc alone; or else libc's. */
struct code_range dispatch_allocator_code(void);

/* Points each hook whose function is patched at the original. */
void dispatch_prepare(void);
