/* Has a borrowed thread load the shim and join the recording. */
#pragma once
#include "common/mapped_file.h"
#include "recorder/inject.h"
#include "recorder/inject/tracee.h"

/* The thread is released afterwards, or left to restore itself. */
bool errand_run(struct tracee *tracee, const struct atlas *atlas, const struct injection *injection,
                const struct mapped_file *shim, struct xt_error *err);
