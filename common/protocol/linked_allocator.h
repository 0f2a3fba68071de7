/*
 * An allocator that is linked into a module is called directly, so no preload can come between. The recorder patches
 * its entry points to jump to the shim, through trampolines in an area that the shim maps near the module.
 */
#pragma once
#include "common/protocol/arch/cpu.h"

/* What a function does with its arguments a, b and c. */
enum call_shape {
	SHAPE_ALLOCATES_A,
	SHAPE_ALLOCATES_B,
	SHAPE_ALLOCATES_A_TIMES_B,
	SHAPE_ALLOCATES_C_INTO_A, /* as posix_memalign */
	SHAPE_COPIES_TEXT,
	SHAPE_RESIZES_TO_B,
	SHAPE_RESIZES_TO_B_TIMES_C,
	SHAPE_FREES,
	SHAPE_SETS_COLLECTOR_CALLBACK,
};

struct patched_function {
	uint64_t original;    /* runs it as it was */
	uint64_t usable_size; /* the malloc_usable_size for its blocks, or 0 */
	const struct patch_area *area;
	uint8_t shape;
};

enum { MAX_PATCHED_FUNCTIONS = 160, PATCH_AREA_BYTES = 64 << 10 };

/* The start of the area, which the trampolines follow. Only the recorder writes to it. */
struct patch_area {
	uint64_t is_patched;
	uint64_t code_start, code_size; /* of the module */
	/* Boehm's collector only, else 0: GC_enumerate_reachable_objects_inner, and GC_get_ and
	 * GC_set_on_collection_event */
	uint64_t list_survivors, get_callback, set_callback;
	struct patched_function functions[MAX_PATCHED_FUNCTIONS];
};

struct patch_area_record {
	uint64_t module;
	uint64_t area;             /* 0 if none could be mapped */
	uint64_t entry;            /* takes a patched_function as its sixth argument */
	uint64_t preserving_entry; /* takes it where no argument is, and changes no register; 0 if the CPU cannot */
	uint64_t is_waiting;       /* the thread, until this record is dealt with */
};
