#include <string.h>

#include "preload/heap_events.h"
#include "preload/linkage.h"

extern struct gate __start_xtrack_gates[] __attribute__((visibility("hidden")));
extern struct gate __stop_xtrack_gates[] __attribute__((visibility("hidden")));

enum own_calls {
	OWN_CALLS_BY_NAME, /* those that another library could have taken: strdup's to malloc, but not realloc's */
	OWN_CALLS_NEVER,
	OWN_CALLS_ALWAYS,
};

static enum own_calls own_calls_of(const struct gate *gate)
{
	static const struct {
		const char *name;
		enum own_calls own_calls;
	} exceptions[] = {
		/* libc's own mappings belong to no ledger. */
		{ "mmap", OWN_CALLS_NEVER },
		{ "mmap64", OWN_CALLS_NEVER },
		{ "munmap", OWN_CALLS_NEVER },
		{ "mremap", OWN_CALLS_NEVER },
		{ "brk", OWN_CALLS_NEVER },
		{ "sbrk", OWN_CALLS_NEVER },
		/* These stand in for handlers, which exit and daemon would run too. */
		{ "_exit", OWN_CALLS_ALWAYS },
		{ "_Exit", OWN_CALLS_ALWAYS },
		{ "fork", OWN_CALLS_ALWAYS },
	};

	for (size_t i = 0; i < LENGTH(exceptions); i++)
		if (strcmp(gate->name, exceptions[i].name) == 0)
			return exceptions[i].own_calls;
	return gate->class == HOOK_PROCESS ? OWN_CALLS_NEVER : OWN_CALLS_BY_NAME;
}

static bool is_direct_call(const struct gate *gate, uintptr_t return_address)
{
	enum { CALL = 0xe8 };
	const struct __attribute__((packed)) {
		uint8_t opcode;
		int32_t distance;
	} *call = (const void *)(return_address - sizeof(*call));

	return (uintptr_t)call >= gate->code_start && call->opcode == CALL &&
	       return_address + call->distance == gate->entry;
}

bool gate_admits_own_call(const struct gate *gate, uintptr_t return_address)
{
	if (gate->own_calls != OWN_CALLS_BY_NAME)
		return gate->own_calls == OWN_CALLS_ALWAYS;

	/* A helper of the allocator may also jump there, as posix_memalign's does to malloc. */
	struct caller from_within = { linkage.allocator.start, __builtin_frame_address(0) };

	return !is_direct_call(gate, return_address) && !allocator_call_is_nested(from_within);
}

void *gates_hook_of(const char *name, const void *function)
{
	for (const struct gate *gate = __start_xtrack_gates; function && gate < __stop_xtrack_gates; gate++)
		if (gate->entry == (uintptr_t)function && strcmp(gate->name, name) == 0)
			return gate->hook;
	return NULL;
}

struct code_range gates_allocator_code(void)
{
	for (const struct gate *gate = __start_xtrack_gates; gate < __stop_xtrack_gates; gate++)
		if (gate->entry && gate->own_calls == OWN_CALLS_BY_NAME && !code_range_holds(linkage.libc, gate->entry))
			return (struct code_range){ gate->code_start, gate->code_size };
	return linkage.libc;
}

/*
 * malloc and free go on to no other hooked function, and are called the most. syscall must get no frame, since it may
 * be a clone, and has an argument on the stack.
 */
static bool needs_frame(const struct gate *gate)
{
	return gate->class != HOOK_PROCESS && strcmp(gate->name, "malloc") != 0 && strcmp(gate->name, "free") != 0;
}

void gates_prepare(void)
{
	for (struct gate *gate = __start_xtrack_gates; gate < __stop_xtrack_gates; gate++) {
		gate->own_calls = own_calls_of(gate);
		if (gate->original)
			*gate->next = needs_frame(gate) ? gate->call_original : (void *)gate->original;
	}
}
