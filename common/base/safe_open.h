/* Opening files safely: paths may come from a process that we need not trust. */
#pragma once

/*
 * Opens a regular file for reading, or returns -1. A device or a pipe is never opened, since that alone can block or
 * act. With a root_fd other than -1, the path and its symbolic links stay inside that folder.
 */
int open_regular_file(int root_fd, const char *path);

/* The same for a descriptor from O_PATH, or -1. It closes that descriptor. */
int reopen_regular_file(int handle);

/* Opens /dev/null for each closed standard descriptor, so that no file of ours takes its number. */
void fill_standard_descriptors(int flags);

/* Makes the descriptor one for /dev/null, if that can be opened. */
void redirect_to_null(int fd);

/* Leaves -1 in its place, and errno as it was. */
void close_if_open(int *fd);
#define AUTO_CLOSE __attribute__((cleanup(close_if_open)))
