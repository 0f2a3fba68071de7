/* Finds the file behind a module that a process has announced, while that process waits. */
#pragma once
#include <sys/types.h>

#include "common/protocol/records.h"
#include "recorder/drain/process_stream.h"

/* Returns the module's id in the catalog. Sets *needs_exports if it is new and its file is gone. */
uint32_t module_files_adopt(struct recording *recording, pid_t pid, const struct module_record *record,
                            bool *needs_exports);

/* A descriptor for the file of a module that the process has loaded, or -1. */
int module_files_reopen(struct recording *recording, pid_t pid, const struct stream_module *module);
