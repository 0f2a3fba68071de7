/* Has a borrowed thread load the shim and join the recording. */
#pragma once
#include "common/mapped_file.h"
#include "recorder/inject.h"
#include "recorder/inject/ptracee.h"

enum outcome { NOT_YET, INJECTED, FAILED };

/* The thread is released afterwards, or left to restore itself. NOT_YET: another thread holds the allocator's lock. */
enum outcome errand_run(struct ptracee *tracee, const struct atlas *atlas, const struct injection *injection,
                        const struct mapped_file *shim, struct xt_error *err);
