#include "preload/fork_detection.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/system.h"

uintptr_t *fork_marker;

static long marked_pid;

static bool place_marker(void)
{
	uintptr_t *page = system_map(NULL, getpagesize(), MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	marked_pid = syscall(SYS_getpid);
	if (!page || syscall(SYS_madvise, page, getpagesize(), MADV_DONTFORK) != 0)
		return false;
	/* A child may map something else at this address. */
	*page = ~(uintptr_t)page;
	fork_marker = page;
	return true;
}

bool fork_detection_start(void)
{
	/* The advice applies only to anonymous memory. */
	system_map(&wiped_on_fork, sizeof(wiped_on_fork), MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	return syscall(SYS_madvise, &wiped_on_fork, sizeof(wiped_on_fork), MADV_WIPEONFORK) == 0 || place_marker();
}

void fork_detection_check(void)
{
	if (syscall(SYS_getpid) == marked_pid ||
	    (system_is_readable((uintptr_t)fork_marker) && *fork_marker == ~(uintptr_t)fork_marker))
		return;
	memset(&wiped_on_fork, 0, sizeof(wiped_on_fork));
	place_marker();
}
