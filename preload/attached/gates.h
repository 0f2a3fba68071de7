/*
 * After an attach, hooks are reached from the functions' own entries, so that a call is seen however the caller came by
 * the address. That also brings in calls that a preloaded shim never sees, such as realloc's to malloc. A gate lets
 * those pass.
 */
#pragma once
#include "preload/linkage.h"

#pragma GCC visibility push(hidden)

/* Every hooked function takes and returns words at most, so one signature serves them all. */
#define GATE_PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f

typedef uintptr_t gate_function(GATE_PARAMETERS);

/* For a call from the function's own module. */
bool gate_admits_own_call(const struct gate *gate, uintptr_t return_address);

ALWAYS_INLINE gate_function *gate_way(const struct gate *gate, bool is_admitted)
{
	return (gate_function *)(is_admitted ? gate->hook : (void *)gate->original);
}

/* `own_way` is for calls from the function's own module, and is apart so that the others need no frame. */
ALWAYS_INLINE gate_function *gate_choose(const struct gate *gate, enum hook_class class, uintptr_t return_address,
                                         gate_function *own_way)
{
	/* Between recordings only the loader's calls matter: see the hook of free. */
	if (class != HOOK_PROCESS && shim_mode() == MODE_OFF)
		return gate_way(gate, code_range_holds(linkage.loader, return_address));
	if (unlikely(return_address - gate->code_start < gate->code_size))
		return own_way;
	return gate_way(gate, !code_range_holds(linkage.own, return_address));
}

/* The original is called from a frame of the shim's, so that what it jumps to is known by its return address. */
#define DEFINE_GATE(hook_class, text, function, next_function, count)                                                  \
	static struct gate gate_##function;                                                                            \
	__attribute__((noinline)) static uintptr_t enter_own_##function(GATE_PARAMETERS)                               \
	{                                                                                                              \
		bool is_admitted = gate_admits_own_call(&gate_##function, (uintptr_t)__builtin_return_address(0));     \
		return gate_way(&gate_##function, is_admitted)(a, b, c, d, e, f);                                      \
	}                                                                                                              \
	static uintptr_t enter_##function(GATE_PARAMETERS)                                                             \
	{                                                                                                              \
		uintptr_t return_address = (uintptr_t)__builtin_return_address(0);                                     \
		return gate_choose(&gate_##function, hook_class, return_address, enter_own_##function)(a, b, c, d, e,  \
		                                                                                       f);             \
	}                                                                                                              \
	static uintptr_t call_original_##function(GATE_PARAMETERS)                                                     \
	{                                                                                                              \
		uintptr_t result = ((gate_function *)gate_##function.original)(a, b, c, d, e, f);                      \
		KEEP_FRAME();                                                                                          \
		return result;                                                                                         \
	}                                                                                                              \
	static struct gate gate_##function __attribute__((used, section(GATES_SECTION), aligned(sizeof(void *)))) = {  \
		.name = text,                                                                                          \
		.enter = (void *)enter_##function,                                                                     \
		.hook = (void *)function,                                                                              \
		.call_original = (void *)call_original_##function,                                                     \
		.next = (void **)&next_function,                                                                       \
		.class = hook_class,                                                                                   \
		.argument_count = count,                                                                               \
	}

/* The hook of this name if it stands in for that function, or NULL. */
void *gates_hook_of(const char *name, const void *function);

/* The code of a library that replaces part of glibc's allocator, such as calloc alone; or else libc's. */
struct code_range gates_allocator_code(void);

/* Points each hook whose function is patched at the original. */
void gates_prepare(void);

#pragma GCC visibility pop
