/* The trace file's name, and creating it. */
#pragma once
#include <sys/types.h>

#include "common/base/error.h"
#include "common/base/staged_file.h"

struct output {
	struct staged_file file;
	char *path; /* absolute, unless it names a pipe or a device */
	bool is_regular, is_new, held_data;
	bool has_name;     /* it was given as a path, not as a descriptor */
	bool takes_stdout; /* so the program must not write there */
	bool has_begun;
	int error; /* the errno with which beginning or closing failed */
};

/*
 * Opens NAME.zst, and makes any missing folders; xtrack.PROGRAM.PID.zst if `name` is NULL. A pipe, a device or a name
 * for an inherited descriptor is taken as it is, and a pipe's reader is waited for. If another recorder is writing that
 * file, it fails. For a hand-preloaded program, `is_service`, it puts the pid into the name instead, and waits briefly.
 */
bool output_create(struct output *output, const char *name, const char *program, pid_t pid, bool is_service,
                   struct xt_error *err);

/* For a rotating set: the absolute NAME, which the caller frees. NULL if it names no place for regular files. */
char *output_stem(const char *name, const char *program, pid_t pid, struct xt_error *err);

/* As output_create(), for exactly this path, which it takes over. */
bool output_create_at(struct output *output, char *path, struct xt_error *err);

/* Replaces what the file held by what has been written so far, for its owner alone. No write may be under way. */
void output_begin(struct output *output);

/* Before output_begin(), this leaves the file as it was found, or not there. After it, a trace that was removed is put
 * back, and `path` follows one that was moved. */
void output_close(struct output *output);
