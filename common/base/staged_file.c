#include "common/base/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool staged_file_open(struct staged_file *file, int target, const char *path)
{
	struct stat status;

	*file = (struct staged_file){ .fd = target, .target = target };
	if (fstat(target, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
		return true;
	file->fd = open(dirname(strdupa(path)), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	/* The folder may be read-only, or on a file system without such files. */
	if (file->fd < 0)
		file->fd = memfd_create("xtrack-output", MFD_CLOEXEC);
	file->is_staged = file->fd >= 0;
	return file->is_staged;
}

bool copy_content(int from, int to)
{
	char bytes[1 << 16];
	ssize_t count;

	for (off_t done = 0; (count = pread(from, bytes, sizeof(bytes), done)) > 0; done += count)
		if ((count = write(to, bytes, count)) < 0)
			return false;
	return count == 0;
}

bool staged_file_commit(struct staged_file *file)
{
	if (!file->is_staged)
		return true;

	off_t size = lseek(file->fd, 0, SEEK_END);

	if (size > 0 && fallocate(file->target, FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
	    (errno == ENOSPC || errno == EDQUOT))
		return false;
	/* Emptied first, so that a copy which is cut short has nothing of the old content behind it. */
	if (ftruncate(file->target, 0) != 0 || !copy_content(file->fd, file->target) ||
	    dup3(file->target, file->fd, O_CLOEXEC) < 0)
		return false;
	staged_file_abandon(file);
	return true;
}

void staged_file_abandon(struct staged_file *file)
{
	if (file->is_staged)
		close(file->target);
	file->is_staged = false;
}
