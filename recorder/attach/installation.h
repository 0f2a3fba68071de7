/*
 * All that a first attach puts into the target, worked out before any thread is stopped. From the lowest address:
 * patched copies of code pages, trampolines, the shim's code, and its data. The shim swaps the copies in by itself.
 */
#pragma once
#include "recorder/attach/entry_patch.h"
#include "recorder/attach/shim_file.h"

struct installation {
	const struct shim_file *shim;
	uint64_t start, shim_at, code_end, end, entry;
	struct entry_patches patches;
	buffer copies;
};

/* Leaves this much free above the end, for the thread's stack and its orders. */
enum { ERRAND_BYTES = 1280 << 10 };

/* Free it either way. */
bool installation_plan(struct installation *installation, const struct atlas *atlas, struct shim_file *shim,
                       struct xt_error *err);
void installation_free(struct installation *installation);

/* Once the target has mapped its addresses. Sets errno. */
bool installation_write(const struct installation *installation, const struct target *target);
