#include "recorder/processes.h"

#include <errno.h>
#include <signal.h>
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

static pid_list list_where(bool (*matches)(pid_t pid, pid_t operand), pid_t operand)
{
	pid_list all = { 0 }, found = { 0 };

	procfs_list_processes(&all);
	vec_for(pid, &all)
		if (matches(*pid, operand))
			vec_push(&found, *pid);
	vec_free(&all);
	return found;
}

static bool has_child(idtype_t type, pid_t pid)
{
	return waitid(type, pid, &(siginfo_t){ 0 }, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0;
}

static bool is_child(pid_t pid, pid_t unused UNUSED)
{
	return has_child(P_PID, pid);
}

pid_list processes_children(void)
{
	return has_child(P_ALL, 0) ? list_where(is_child, 0) : (pid_list){ 0 };
}

static bool is_stopped_member(pid_t pid, pid_t group)
{
	return getpgid(pid) == group && read_stat(pid).state == 'T';
}

bool processes_group_has_stopped_member(pid_t group)
{
	pid_list stopped = list_where(is_stopped_member, group);
	bool has_any = stopped.count > 0;

	vec_free(&stopped);
	return has_any;
}
