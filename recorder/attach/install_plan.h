/*
 * All that a first attach puts into the target, worked out before any thread is stopped. From the lowest address:
 * patched copies of code pages, trampolines, the shim's code, and its data. The shim swaps the copies in by itself.
 */
#pragma once
#include "recorder/attach/arch/entry_patch.h"
#include "recorder/attach/shim_file.h"

struct install_plan {
	const struct shim_file *shim;
	uint64_t start, shim_at, code_end, end, entry;
	struct entry_patches patches;
	buffer copies;
};

/* Leaves this much free above the end, for the thread's stack and its arguments. */
enum { REMOTE_STACK_BYTES = 1280 << 10 };

/* Free it either way. */
bool install_plan_make(struct install_plan *plan, const struct target_map *map, struct shim_file *shim,
                       struct xt_error *err);
void install_plan_free(struct install_plan *plan);

/* Once the target has mapped its addresses. Sets errno. */
bool install_plan_write(const struct install_plan *plan, const struct target *target, pid_t stopped_tid);
