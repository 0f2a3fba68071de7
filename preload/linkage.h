/* Finds the function that each hook replaces, and redirects calls that a preload alone would miss. */
#pragma once
#include <sys/auxv.h>

#include "common/protocol/attach_setup.h"
#include "preload/elf_image.h"
#include "preload/shim.h"

struct hook {
	const char *name;
	void *function;
	void **next; /* set to the function that it replaces; NULL if there is none */
	enum hook_class class;
};

#ifdef XTRACK_ATTACHED
#define EXPORT_HOOK(type, alias_name, name, function, ...) _Static_assert(true, "")
#else
#define DEFINE_DISPATCH(class, name, function, next, argument_count) _Static_assert(true, "")
#define EXPORT_HOOK(type, alias_name, name, function, ...)                                                             \
	extern type alias_name(__VA_ARGS__) __asm__(name) __attribute__((alias(function), visibility("default")))
#endif

/* The linker gathers these into one table. */
#define REGISTER_HOOK_TAKING(argument_count, class, name, function, next)                                              \
	DEFINE_DISPATCH(class, name, function, next, argument_count);                                                  \
	static const struct hook registered_##function                                                                 \
		__attribute__((used, section("xtrack_hooks"), aligned(sizeof(void *)))) = { name, (void *)function,    \
		                                                                            (void **)&next, class }

/* For a function of four arguments at most. */
#define REGISTER_HOOK(class, name, function, next) REGISTER_HOOK_TAKING(4, class, name, function, next)

#define EIGHTH(a, b, c, d, e, f, g, h, ...) h

/* Declares next_NAME, and exports hook_NAME, which follows, as NAME. */
#define HOOK(class, type, name, ...)                                                                                   \
	static type hook_##name(__VA_ARGS__);                                                                          \
	static type (*next_##name)(__VA_ARGS__);                                                                       \
	REGISTER_HOOK_TAKING(EIGHTH(__VA_ARGS__, 7, 6, 5, 4, 3, 2, 1, 0), class, #name, hook_##name, next_##name);     \
	EXPORT_HOOK(type, exported_##name, #name, "hook_" #name, __VA_ARGS__);                                         \
	static type hook_##name(__VA_ARGS__)

struct linkage {
	struct code_range loader, libc, own;
	/* An allocator whose calls to itself reach the hooks: one other than glibc's, or any after an attach. */
	struct code_range allocator;
	_Atomic bool has_patched_allocator, has_namespaces; /* see preload/linked */
	const char *own_path;
	const struct link_map *other_allocator; /* NULL if malloc is glibc's */
	bool is_allocator_known;                /* its malloc, calloc and realloc allocate through no hooked function */
	const struct link_map *bypass;          /* a module whose malloc takes calls that the shim never sees */
};

extern HIDDEN struct linkage linkage;

/* The function that an indirect function's resolver picks. Most CPUs' resolvers are told the CPU's features. */
static inline void *linkage_call_resolver(uintptr_t resolver)
{
	return ((void *(*)(unsigned long, void *))resolver)(getauxval(AT_HWCAP), NULL);
}

/* Finds every hook's next function, and sets shim.preloaded. */
void linkage_resolve(void);

/* Redirects what the preload does not catch. It may take the loader's lock, so this is for the program's start. */
void linkage_redirect(void);

/* The first definition among the modules that the program started with, or NULL. */
void *linkage_find(const char *name);

/* From now on, linkage_find() leaves out the modules that another thread could unload meanwhile. */
void linkage_search_only_first_modules(void);

/* In the modules that the program started with, binds each weak reference for whose name there is a function. */
void linkage_bind_weak(const void *(*function_named)(const char *name));

/* Makes one module call `to` wherever it would call `from`. */
void linkage_divert(const struct elf_image *image, const void *from, const void *to);

#ifdef XTRACK_ATTACHED
#include "preload/attached/dispatch.h"
#endif
