/*
 * An output that keeps what it held until there is something to put in its place. Until then, writes go to a file with
 * no name. That is then copied, not renamed, so links, owner, locks and a mount on the file all stay as they are.
 */
#pragma once
#include <sys/stat.h>

#include "common/protocol/base.h"

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Writes all of a regular file to `to`. A failure sets errno. */
bool copy_content(int from, int to);

struct staged_file {
	int fd; /* write here, before and after the commit; the caller closes it */
	int target;
	bool is_staged; /* else `fd` is the file itself, which had nothing to lose */
};

/* `target` is `path`, opened for writing without O_TRUNC. On success it is taken over. Failures set errno. */
bool staged_file_open(struct staged_file *file, int target, const char *path);

/* Puts what has been written in place of the old content. If there is no room for that, the old content stays. */
bool staged_file_commit(struct staged_file *file);

/* Lets go of a target that was not committed to. */
void staged_file_abandon(struct staged_file *file);
