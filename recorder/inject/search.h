/* Tries the target's threads, one at a time, until one stands at a safe point, and injects the shim there. */
#pragma once
#include "common/mapped_file.h"
#include "recorder/inject.h"

/* Call it on a thread that exits afterwards (see ptracee.h). It gives up early once `*is_interrupted` is set. */
bool search_and_inject(struct injection *injection, const struct mapped_file *shim, const _Atomic bool *is_interrupted,
                       struct xt_error *err);
