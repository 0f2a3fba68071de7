/*
 * Diverts a function while other threads run it. Only one instruction is replaced, so no thread can be inside what
 * changes: not one that is preempted there, nor one that a signal has interrupted there.
 */
#pragma once
#include "common/base/bytes.h"
#include "common/protocol/linked_allocator.h"
#include "recorder/attach/image.h"

enum { MAX_TRAMPOLINE_BYTES = 256 };

struct code_edit {
	uint64_t address;
	uint8_t size, bytes[15];
};

/* All the patches for one process. */
struct entry_patches {
	uint64_t trampolines_at;
	buffer trampolines;
	VEC(struct code_edit) edits;
};

/*
 * Adds a patch by which `function` jumps to `destination` with its arguments and return address as they were.
 * Returns the address that then serves to call the function itself, or 0 if its code allows no safe patch.
 */
uint64_t entry_patch_add(struct entry_patches *patches, const struct image *module, struct address_range function,
                         unsigned argument_count, uint64_t destination);

/*
 * Adds a destination that goes on to `entry`, however far that is, with `value` as the sixth argument, or else where no
 * argument is: pushed on the stack, or in x17. Returns its address.
 */
uint64_t entry_patch_add_far_jump(struct entry_patches *patches, uint64_t entry, uint64_t value, bool keeps_arguments);

/* Returns a pointer for calling a function that its compiler expected to be called only by name, or 0. */
uint64_t entry_patch_add_pointer_to(struct entry_patches *patches, uint64_t function);
