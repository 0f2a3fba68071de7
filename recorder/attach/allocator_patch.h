/* Patches the entry points of a linked-in allocator in a running process: all of them, or none. */
#pragma once
#include <sys/types.h>

#include "common/base/error.h"
#include "common/protocol/arch/cpu.h"
#include "recorder/allocators/entry_points.h"

/* On failure `err` is a clause. */
#if HAVE_ENTRY_PATCH
bool allocator_patch(pid_t pid, const struct linked_allocator *allocator, uint64_t bias,
                     const struct patch_area_record *offer, struct xt_error *err);
#else
static inline bool allocator_patch(pid_t pid UNUSED, const struct linked_allocator *allocator UNUSED,
                                   uint64_t bias UNUSED, const struct patch_area_record *offer UNUSED,
                                   struct xt_error *err)
{
	return failure(err, "patching it needs x86-64 or AArch64");
}
#endif
