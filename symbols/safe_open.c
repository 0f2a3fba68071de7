#include "symbols/safe_open.h"

#include <errno.h>
#include <fcntl.h>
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

static int open_regular(int root_fd, const char *path, int flags)
{
	struct open_how how = { .flags = flags, .resolve = RESOLVE_IN_ROOT };
	struct stat status;
	int fd = root_fd < 0 ? open(path, flags) : syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	/* Before Linux 5.6, and under some seccomp filters, absolute links lead out of the root. */
	if (fd < 0 && root_fd >= 0 && (errno == ENOSYS || errno == EPERM))
		fd = openat(root_fd, path + strspn(path, "/"), flags);
	if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
		return fd;
	close(fd);
	return -1;
}

int open_regular_file(int root_fd, const char *path)
{
	const int reading = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	int handle = open_regular(root_fd, path, O_PATH | O_CLOEXEC);
	char link[sizeof("/proc/self/fd/2147483647")];

	if (handle < 0)
		return -1;
	/* Going through the handle leaves no time to swap the file for something else. */
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);

	int fd = open(link, reading);

	if (fd < 0 && errno == ENOENT)
		fd = open_regular(root_fd, path, reading);
	close(handle);
	return fd;
}
