/* Tries the target's threads, one at a time, until one stands at a safe point, and injects the shim there. */
#pragma once
#include "recorder/attach/attach.h"
#include "recorder/attach/shim_file.h"

/* Call it on a thread that exits afterwards (see stopped_thread.h). It gives up early once `*is_interrupted` is set. */
bool search_and_inject(struct injection *injection, struct shim_file *shim, const _Atomic bool *is_interrupted,
                       struct xt_error *err);
