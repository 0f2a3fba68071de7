/*
 * What the recorder fills in when it maps libxtrack_attach.so into a process. That is the shim, built to need nothing
 * of the dynamic loader: no TLS, no constructor and no symbol that the program could find.
 */
#pragma once
#include "common/protocol/base.h"

#define ATTACHED_SHIM_FILE_NAME "libxtrack_attach.so"
#define SETUP_SECTION "xtrack_setup"
#define DISPATCH_SECTION "xtrack_dispatch"
#define SETUP_MARK UINT64_C(0x00016b6361727478)

/*
 * A pointer in libc that points to the setup once the shim is installed. The first attach to set it wins, and later
 * ones find the shim by it. It is left over from <regexp.h>: the ABI keeps it, and glibc never used it.
 */
#define SETUP_POINTER_SYMBOL "locs"

enum { MAX_CODE_MOVES = 128, MAX_INDIRECT_IMPORTS = 64 };

enum hook_class {
	HOOK_MEMORY,    /* exported, and redirected so that RTLD_DEEPBIND reaches it too */
	HOOK_PROCESS,   /* exported */
	HOOK_EXEC,      /* exported, and left out after an attach */
	HOOK_ALLOCATOR, /* another allocator's own entry point: only redirected, so that no program finds it by name */
};

/* One for each hook. The patched function jumps to `enter`, which picks the hook or the original. */
struct hook_dispatch {
	const char *name;
	void *enter, *hook, *call_original;
	void **next;
	uint8_t class, argument_count;
	uint8_t own_calls; /* which calls from the function's own module count */

	/* From the recorder; 0 if the function is not patched. */
	uint64_t entry, original;
	uint64_t code_start, code_size; /* of its module */
};

/* Pages of code, and the patched copy that is to take their place. */
struct code_move {
	uint64_t address, copy, size;
	uint32_t changed_at; /* the offset of a byte in which they differ */
	uint8_t changed_to;
};

struct attach_setup {
	/* These are the same in every release. */
	uint64_t mark, entry;
	/* In address order: patched copies of pages from `start`, then `trampolines`, then the shim up to `end`. */
	uint64_t start, trampolines, end;

	uint64_t setup_pointer; /* the address of SETUP_POINTER_SYMBOL */
	int32_t tid_offset;     /* from a thread's pointer to its id */
	bool has_locked_memory;
	uint32_t move_count, indirect_count;
	struct code_move moves[MAX_CODE_MOVES];
	struct indirect_import {
		uint64_t slot, resolver;
	} indirect[MAX_INDIRECT_IMPORTS];
	char unpatched[256];    /* the names of functions whose calls are missed, joined by commas */
	char environment[4096]; /* the variables that concern malloc, each with its NUL */
};
