/* Ties hooks to the functions that they stand in for, and sends calls to them that a preload alone would miss. */
#pragma once
#include "preload/elf_image.h"
#include "preload/shim.h"

#pragma GCC visibility push(hidden)

enum hook_class {
	HOOK_MEMORY,    /* exported, and redirected so that RTLD_DEEPBIND and an attach reach it too */
	HOOK_PROCESS,   /* exported, and redirected after an attach */
	HOOK_EXEC,      /* only exported */
	HOOK_ALLOCATOR, /* another allocator's own entry point: only redirected, so that no program finds it by name */
};

struct hook {
	const char *name;
	void *function;
	void **next; /* set to the function that it stands in for; NULL if there is none */
	enum hook_class class;
};

/* The linker gathers these into one table. */
#define REGISTER_HOOK(class, name, function, next)                                                                     \
	static const struct hook registered_##function                                                                 \
		__attribute__((used, section("xtrack_hooks"), aligned(sizeof(void *)))) = { name, (void *)function,    \
		                                                                            (void **)&next, class }

/* Declares next_NAME, and exports hook_NAME, which follows, as NAME. */
#define HOOK(class, type, name, ...)                                                                                   \
	static type hook_##name(__VA_ARGS__);                                                                          \
	static type (*next_##name)(__VA_ARGS__);                                                                       \
	REGISTER_HOOK(class, #name, hook_##name, next_##name);                                                         \
	extern type exported_##name(__VA_ARGS__) __asm__(#name)                                                        \
		__attribute__((alias("hook_" #name), visibility("default")));                                          \
	static type hook_##name(__VA_ARGS__)

struct code_range {
	uintptr_t start, size;
};

static inline bool code_range_holds(struct code_range range, uintptr_t address)
{
	return address - range.start < range.size;
}

struct linkage {
	struct code_range loader, own, allocator;
	const char *own_path;
	const struct link_map *other_allocator; /* NULL if malloc is glibc's */
	const struct link_map *bypass;          /* a module whose malloc takes calls that the shim never sees */
};

extern struct linkage linkage;

/* Finds every hook's next function, and sets shim.preloaded. */
void linkage_resolve(void);

/* Redirects what the preload does not catch, or everything if the shim came later. Only the first call has an effect.
 */
void linkage_redirect(void);

/* The first definition among the modules that the program started with, or NULL. */
void *linkage_find(const char *name);

/* Makes one module call `to` wherever it would call `from`. */
void linkage_divert(const struct elf_image *image, const void *from, const void *to);

#pragma GCC visibility pop
