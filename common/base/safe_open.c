#include "common/base/safe_open.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#else
struct open_how {
	unsigned long long flags, mode, resolve;
};
#define RESOLVE_IN_ROOT 0x10
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif

enum { MOST_LINKS = 40 }; /* as in the kernel */
enum { READING = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC };

/* Stands in for openat2(), which is missing before Linux 5.6 and under some seccomp filters. */
static int open_in_root(int root_fd, const char *path, int flags)
{
	char walked[PATH_MAX] = ".", rest[PATH_MAX], target[PATH_MAX];

	for (int links = 0; *(path += strspn(path, "/"));) {
		size_t length = strcspn(path, "/"), before = strlen(walked);
		const char *part = path;

		path += length;
		if (length <= 2 && strspn(part, ".") == length) {
			if (length == 2 && before > 1)
				*strrchr(walked, '/') = '\0';
			continue;
		}
		if (before + 1 + length >= sizeof(walked))
			return -1;
		*(char *)mempcpy(stpcpy(walked + before, "/"), part, length) = '\0';

		ssize_t size = readlinkat(root_fd, walked, target, sizeof(target));

		if (size < 0 && errno == EINVAL)
			continue;
		if (size <= 0 || ++links > MOST_LINKS || size + strlen(path) >= sizeof(target))
			return -1;
		strcpy(target + size, path);
		path = strcpy(rest, target);
		walked[*path == '/' ? 1 : before] = '\0';
	}
	return openat(root_fd, walked, flags);
}

static int open_below(int root_fd, const char *path, int flags)
{
	struct open_how how = { .flags = flags, .resolve = RESOLVE_IN_ROOT };
	int fd = root_fd < 0 ? open(path, flags) : syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	return fd < 0 && root_fd >= 0 && (errno == ENOSYS || errno == EPERM) ? open_in_root(root_fd, path, flags) : fd;
}

static int keep_if_regular(int fd)
{
	struct stat status;

	if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
		return fd;
	close(fd);
	return -1;
}

int reopen_regular_file(int handle)
{
	char link[sizeof("/proc/self/fd/2147483647")];

	if (keep_if_regular(handle) < 0)
		return -1;
	/* Going through the handle leaves no time to swap the file for something else. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);

	int fd = open(link, READING);

	close_if_open(&handle);
	return fd;
}

int open_regular_file(int root_fd, const char *path)
{
	int handle = keep_if_regular(open_below(root_fd, path, O_PATH | O_CLOEXEC));

	if (handle < 0)
		return -1;

	int fd = reopen_regular_file(handle);

	/* Without /proc, the path has to be followed again. */
	return fd < 0 && errno == ENOENT ? keep_if_regular(open_below(root_fd, path, READING)) : fd;
}

void fill_standard_descriptors(int flags)
{
	int fd;

	do
		fd = open("/dev/null", flags);
	while (fd >= 0 && fd <= STDERR_FILENO);
	close_if_open(&fd);
}

void redirect_to_null(int fd)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null >= 0)
		dup2(null, fd);
}

void close_if_open(int *fd)
{
	int error = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = error;
}
