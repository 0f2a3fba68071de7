#include "recorder/processes.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct procfs_stat read_stat(pid_t pid)
{
	return procfs_read_stat(pid, procfs_live_task(pid) ?: pid);
}

static bool is_zombie(struct procfs_stat fields)
{
	return (fields.state == 'Z' || fields.state == 'X') && fields.threads <= 1;
}

bool process_has_died(pid_t pid)
{
	return is_zombie(read_stat(pid)) || (kill(pid, 0) != 0 && errno == ESRCH);
}

/* The kernel grants this link, and the exit code in `stat`, to the same users. A zombie's leads nowhere. */
static bool may_see_exit_code(pid_t pid)
{
	char path[sizeof("/proc/2147483647/exe")], first;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &first, 1) > 0 || errno == ENOENT;
}

bool process_zombie_status(pid_t pid, int *wait_status)
{
	bool is_shown = may_see_exit_code(pid);
	struct procfs_stat fields = read_stat(pid);

	*wait_status = (int)fields.exit_code;
	return is_shown && is_zombie(fields);
}

static bool has_child(idtype_t type, pid_t pid)
{
	return waitid(type, pid, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0;
}

pid_list processes_children(void)
{
	AUTO_FREE pid_list all = { 0 };
	pid_list children = { 0 };

	if (has_child(P_ALL, 0))
		procfs_list_processes(&all);
	vec_for(pid, &all)
		if (has_child(P_PID, *pid))
			vec_push(&children, *pid);
	return children;
}

bool processes_group_has_stopped_member(pid_t group)
{
	AUTO_FREE pid_list all = { 0 };
	bool found = false;

	procfs_list_processes(&all);
	vec_for(pid, &all)
		found |= getpgid(*pid) == group && read_stat(*pid).state == 'T';
	return found;
}

bool process_maps_rings(pid_t pid)
{
	AUTO_FREE char *maps = procfs_read(pid, "maps", NULL);

	return !maps || !*maps || strstr(maps, "/memfd:xtrack-rings");
}
