/*
 * Reads the parameters that glibc's malloc is really using. They are in a private structure with no symbol, which is
 * recognised by its contents: probing for it with mallopt would merge free chunks, and so change the program's heap.
 */
#pragma once
#include "common/protocol/tunable_description.h"

/* Searches libc's initialised data. Returns NULL unless exactly one place fits. */
const void *malloc_params_find(const void *data, size_t size, unsigned glibc_minor);

/* Fills in what is observed. That is nothing before malloc's first use, which is when it takes up the tunables. */
void malloc_params_read(const void *params, struct tunable_description *description);
