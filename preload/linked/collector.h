/* Boehm's collector frees without a call. So after each collection the recorder is told which blocks are left. */
#pragma once
#include "common/protocol/linked_allocator.h"

/* Call it outside the collector's lock. Only the first call has an effect. */
void collector_watch(const struct patch_area *area);

/* The program is setting its callback. Returns what to set in place of that. */
uintptr_t collector_wrap_callback(const struct patch_area *area, uintptr_t callback);

/* The module is gone. */
void collector_forget(const struct patch_area *area);
