#include "recorder/processes.h"

#include <errno.h>
#include <signal.h>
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

bool process_zombie_status(pid_t pid, int *wait_status)
{
	struct procfs_stat fields = read_stat(pid);

	*wait_status = (int)fields.exit_code;
	/* A zombie of another user shows 0 whatever happened, in both fields. */
	return is_zombie(fields) && (fields.exit_code != 0 || fields.wait_channel != 0);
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
