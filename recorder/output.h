/* The trace file's name, and creating it. */
#pragma once
#include <sys/types.h>

#include "common/error.h"

struct output {
	int fd;
	char *path; /* absolute, unless it names a pipe or a device */
};

/*
 * Creates NAME.zst, and any missing folders, for its owner alone; xtrack.PROGRAM.PID.zst if `name` is NULL. If another
 * recorder is writing that file, it fails, or with `may_rename` puts the pid into the name.
 */
bool output_create(struct output *output, const char *name, const char *program, pid_t pid, bool may_rename,
                   struct xt_error *err);

/* Removes a file that holds no recording. */
void output_discard(struct output *output);
