#include "common/base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PIPED_BYTES = 256 << 20 };

static bool read_pipe(struct mapped_file *file, int fd, const char *path, struct xt_error *err)
{
	buffer bytes = { 0 };
	bool succeeded = buffer_read(&bytes, fd, MAX_PIPED_BYTES);

	file->data = bytes.items;
	file->size = bytes.count;
	if (bytes.count > MAX_PIPED_BYTES)
		return failure(err, "%s: more than %d MiB came through a pipe; save it as a file first", path,
		               MAX_PIPED_BYTES >> 20);
	return succeeded || failure(err, "%s: %m", path);
}

static bool load(struct mapped_file *file, int fd, const char *path, struct xt_error *err)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return failure(err, "%s: %m", path);
	if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode))
		return read_pipe(file, fd, path, err);
	if (!S_ISREG(status.st_mode))
		return failure(err, "%s: is a %s, not a file", path, S_ISDIR(status.st_mode) ? "directory" : "device");
	if (status.st_size == 0)
		return true;

	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data == MAP_FAILED)
		return failure(err, "%s: %m", path);
	*file = (struct mapped_file){ data, status.st_size, true, fd };
	return true;
}

bool mapped_file_open(struct mapped_file *file, const char *path, struct xt_error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	*file = (struct mapped_file){ 0 };
	if (fd < 0)
		return failure(err, "%s: %m", path);

	bool loaded = load(file, fd, path, err);

	if (!file->is_mapping)
		close(fd);
	return loaded;
}

void mapped_file_close(struct mapped_file *file)
{
	if (file->is_mapping) {
		munmap((void *)file->data, file->size);
		close(file->fd);
	} else {
		free((void *)file->data);
	}
	*file = (struct mapped_file){ 0 };
}

const uint8_t *mapped_file_read(const struct mapped_file *file, uint64_t offset, size_t size, buffer *scratch)
{
	if (offset > file->size || size > file->size - offset)
		return NULL;
	if (!file->is_mapping)
		return file->data + offset;
	vec_reserve(scratch, size);
	return pread(file->fd, scratch->items, size, (off_t)offset) == (ssize_t)size ? scratch->items : NULL;
}
