#include <string.h>

#include "preload/heap_events.h"
#include "preload/linkage.h"

extern struct hook_dispatch __start_xtrack_dispatch[] HIDDEN;
extern struct hook_dispatch __stop_xtrack_dispatch[] HIDDEN;

enum own_calls {
	OWN_CALLS_BY_NAME, /* those that another library could have taken: strdup's to malloc, but not realloc's */
	OWN_CALLS_NEVER,
	OWN_CALLS_ALWAYS,
};

static enum own_calls own_calls_of(const struct hook_dispatch *dispatch)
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
		/* These hooks replace handlers, which exit and daemon would run too. */
		{ "_exit", OWN_CALLS_ALWAYS },
		{ "_Exit", OWN_CALLS_ALWAYS },
		{ "fork", OWN_CALLS_ALWAYS },
		/* execvp, posix_spawn and system all end here. */
		{ "execve", OWN_CALLS_ALWAYS },
	};

	for (size_t i = 0; i < LENGTH(exceptions); i++)
		if (strcmp(dispatch->name, exceptions[i].name) == 0)
			return exceptions[i].own_calls;
	return dispatch->class == HOOK_PROCESS ? OWN_CALLS_NEVER : OWN_CALLS_BY_NAME;
}

bool dispatch_counts_own_call(const struct hook_dispatch *dispatch, uintptr_t return_address)
{
	if (dispatch->own_calls != OWN_CALLS_BY_NAME)
		return dispatch->own_calls == OWN_CALLS_ALWAYS;

	/* A helper of the allocator may also jump there, as posix_memalign's does to malloc. */
	struct caller from_within = { .return_address = linkage.allocator.start, .frame = __builtin_frame_address(0) };

	return cpu_direct_call_target(return_address, dispatch->code_start) != dispatch->entry &&
	       !allocator_call_is_nested(from_within);
}

void *dispatch_hook_of(const char *name, const void *function)
{
	for (const struct hook_dispatch *dispatch = __start_xtrack_dispatch;
	     function && dispatch < __stop_xtrack_dispatch; dispatch++)
		if (dispatch->entry == (uintptr_t)function && strcmp(dispatch->name, name) == 0)
			return dispatch->hook;
	return NULL;
}

struct code_range dispatch_allocator_code(void)
{
	for (const struct hook_dispatch *dispatch = __start_xtrack_dispatch; dispatch < __stop_xtrack_dispatch;
	     dispatch++)
		if (dispatch->entry && dispatch->own_calls == OWN_CALLS_BY_NAME &&
		    !code_range_holds(linkage.libc, dispatch->entry))
			return (struct code_range){ dispatch->code_start, dispatch->code_size };
	return linkage.libc;
}

/*
 * malloc and free go on to no other hooked function, and are called the most. syscall must get no frame, since it may
 * be a clone, and has an argument on the stack.
 */
static bool needs_frame(const struct hook_dispatch *dispatch)
{
	return dispatch->class != HOOK_PROCESS && strcmp(dispatch->name, "malloc") != 0 &&
	       strcmp(dispatch->name, "free") != 0;
}

void dispatch_prepare(void)
{
	for (struct hook_dispatch *dispatch = __start_xtrack_dispatch; dispatch < __stop_xtrack_dispatch; dispatch++) {
		dispatch->own_calls = own_calls_of(dispatch);
		if (dispatch->original)
			*dispatch->next = needs_frame(dispatch) ? dispatch->call_original : (void *)dispatch->original;
	}
}
