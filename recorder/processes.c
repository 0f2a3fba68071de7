#include "recorder/processes.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/procfs.h"

/* As numbered in proc(5). */
enum { STAT_STATE = 3, STAT_THREADS = 20, STAT_WAIT_CHANNEL = 35, STAT_EXIT_CODE = 52 };

struct stat_fields {
	char state; /* 0 if the file cannot be read */
	long threads, wait_channel, exit_code;
};

static long field_after(const char *state, int number)
{
	for (int field = STAT_STATE; state && field < number; field++)
		state = strchr(state + 1, ' ');
	return state ? strtol(state, NULL, 10) : 0;
}

static struct stat_fields read_stat(pid_t pid)
{
	char *text = procfs_read(pid, "stat", NULL), *name_end = text ? strrchr(text, ')') : NULL;
	const char *state = name_end && name_end[1] && name_end[2] ? name_end + 2 : NULL;
	struct stat_fields fields = { state ? *state : 0, field_after(state, STAT_THREADS),
		                      field_after(state, STAT_WAIT_CHANNEL), field_after(state, STAT_EXIT_CODE) };

	free(text);
	return fields;
}

static bool is_zombie(struct stat_fields fields)
{
	return (fields.state == 'Z' || fields.state == 'X') && fields.threads <= 1;
}

bool process_has_died(pid_t pid)
{
	return is_zombie(read_stat(pid)) || (kill(pid, 0) != 0 && errno == ESRCH);
}

bool process_zombie_status(pid_t pid, int *wait_status)
{
	struct stat_fields fields = read_stat(pid);

	*wait_status = (int)fields.exit_code;
	/* A zombie of another user shows 0 whatever happened, in both fields. */
	return is_zombie(fields) && (fields.exit_code != 0 || fields.wait_channel != 0);
}

static pid_list list_where(bool (*matches)(pid_t pid, pid_t operand), pid_t operand)
{
	pid_list found = { 0 };
	DIR *folder = opendir("/proc");

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && matches(pid, operand))
			vec_push(&found, pid);
	}
	if (folder)
		closedir(folder);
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
