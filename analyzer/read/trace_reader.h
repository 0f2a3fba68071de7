/* Reads xtrack's own traces. */
#pragma once
#include "analyzer/read/profile.h"
#include "common/base/mapped_file.h"

/* As profile_load(), into a profile whose catalog is initialised and empty. */
bool trace_read(struct profile *profile, const char *path, const struct mapped_file *file,
                const struct load_request *request, struct xt_error *err);
