#include "common/protocol/older_systems.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "common/protocol/base.h"

/* The kernel's default for fs.nr_open. A soft limit can be a thousand times that. */
enum { MAX_BLIND_CLOSES = 1 << 20 };

static int descriptor_named(const char *name)
{
	int fd = 0;

	for (; *name >= '0' && *name <= '9'; name++)
		fd = fd * 10 + (*name - '0');
	return *name ? -1 : fd;
}

static bool close_listed(int first)
{
	_Alignas(struct dirent64) char entries[1024];
	int folder = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	long size;

	if (folder < 0)
		return false;
	while ((size = syscall(SYS_getdents64, folder, entries, sizeof(entries))) > 0) {
		for (long at = 0; at < size; at += ((const struct dirent64 *)(entries + at))->d_reclen) {
			int fd = descriptor_named(entries + at + offsetof(struct dirent64, d_name));

			if (fd >= first && fd != folder)
				syscall(SYS_close, fd);
		}
	}
	syscall(SYS_close, folder);
	return size == 0;
}

void close_descriptors_from(int first)
{
	struct rlimit limit = { .rlim_cur = MAX_BLIND_CLOSES };

	if (syscall(SYS_close_range, first, ~0u, 0) == 0 || close_listed(first))
		return;
	syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	for (rlim_t fd = first; fd < MIN(limit.rlim_cur, MAX_BLIND_CLOSES); fd++)
		syscall(SYS_close, fd);
}
