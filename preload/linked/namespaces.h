/*
 * dlmopen gives a library a libc of its own, which no preload reaches. That libc's malloc is patched like a linked-in
 * one, before it first runs. The loader allocates each module's link map through the hooks, which is how it is found.
 */
#pragma once
#include "preload/shim.h"

/* For calls from the loader, once linkage.has_namespaces is set. `block` may be NULL. */
void namespaces_after_allocation(const void *block, uint64_t size, struct caller caller);
void namespaces_before_free(const void *block);
