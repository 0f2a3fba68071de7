/*
 * The shim's memory would count against the program's RLIMIT_MEMLOCK. Its code and static data stay locked, since the
 * hooks use those even when nothing is recorded.
 */
#include <sys/mman.h>

#include "preload/linkage.h"
#include "preload/producer.h"
#include "preload/session.h"
#include "preload/system.h"

static void unlock_own_memory(void)
{
	KEEP_ERRNO;
	uint64_t signals = system_lock(&wiped_on_fork.lock), start, end;

	shim.has_locked_memory = true;
	for (size_t i = 0; system_own_memory(i, &start, &end); i++)
		system_unlock_pages((void *)start, end - start);
	producers_unlock_rings();
	system_unlock(&wiped_on_fork.lock, signals);
}

HOOK(HOOK_PROCESS, int, mlockall, int flags)
{
	session_start();
	/* The kernel compares the whole address space with the limit. */
	if (!session_check())
		producer_unmap_old_ring();

	int result = next_mlockall(flags);

	if (result == 0)
		unlock_own_memory();
	return result;
}
