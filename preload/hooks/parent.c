/* xtrack adopts the run's orphans, to learn how and when they end. A daemon that waits to be init's must not notice. */
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/linkage.h"

enum { INIT_PID = 1 };

HOOK(HOOK_EXEC, pid_t, getppid, void)
{
	/* Another library's constructor may ask before linkage_resolve(). */
	pid_t parent = next_getppid ? next_getppid() : (pid_t)syscall(SYS_getppid);
	const struct welcome *welcome = &shim.welcome;

	/* In another pid namespace the recorder's numbers mean nothing. */
	bool is_recorder = welcome->adopter_pid != 0 && parent == welcome->adopter_pid && welcome->own_pid == shim.pid;

	return is_recorder && syscall(SYS_getpid) != welcome->launched_pid ? INIT_PID : parent;
}
