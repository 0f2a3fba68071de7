/* Where calls to the patched entry points of a linked-in allocator arrive. */
#pragma once
#include "common/protocol/linked_allocator.h"
#include "preload/shim.h"

/* From the entries below, which have made `frame` as a hook's own would be. */
HIDDEN uintptr_t patched_call(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, const uintptr_t *frame,
                              const struct patched_function *function);

/* The personality routine of those entries: an exception is leaving the allocator. */
HIDDEN int patched_call_unwinds(int version, int actions);

/* Fills in the two entries of the record. In arch/. */
void patched_entries_describe(struct patch_area_record *record);
