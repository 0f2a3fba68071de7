#include "preload/exec_environment.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload/linkage.h"
#include "preload/seccomp_filters.h"
#include "preload/session.h"
#include "preload/startup.h"
#include "preload/system.h"

/* The new program could neither ask for a socket that it can reach, nor say that it found none. */
static void count_if_cut_off(const char *recorder)
{
	int socket = startup_connect(recorder);

	if (socket >= 0)
		syscall(SYS_close, socket);
	else if (errno != EMFILE && errno != ENFILE)
		shim.control->failed_joins++;
}

static enum obstacle inspect(const struct preload_edit *edit, const char *name, enum start_flags flags)
{
	char found[PATH_MAX / 4];
	const char *search_path = flags & SEARCHES_PATH ? environment_value(environ, "PATH") : "";
	const char *path = name ? program_find(name, search_path, found, sizeof(found)) : NULL;
	enum obstacle obstacle = path ? obstacle_in_environment(path, edit->environment) : OBSTACLE_NONE;

	/* After a chroot or a change of user, the loader would complain on the program's stderr. */
	if (!obstacle_forbids_preload(obstacle) && syscall(SYS_faccessat, AT_FDCWD, edit->shim_path, R_OK) != 0) {
		obstacle = OBSTACLE_SHIM_UNREADABLE;
		if (errno == EPERM || errno == ENOSYS)
			seccomp_filters_note_untraced_child(SYS_faccessat);
	}
	if (path && obstacle != OBSTACLE_NONE)
		startup_report_untraceable(edit->recorder, path, obstacle, flags & REPLACES_PROCESS);
	if (path)
		count_if_cut_off(edit->recorder);
	return obstacle;
}

static enum call_stage stages_of_new_program(void)
{
	const uint64_t locking[CALL_ARGUMENTS] = { MCL_CURRENT | MCL_FUTURE };

	return CALLS_NEW_PROGRAM |
	       (seccomp_filters_verdict(SYS_mlockall, locking) == CALL_ALLOWED ? CALLS_UNLOCKING : 0);
}

size_t exec_environment_plan(struct preload_edit *edit, char *const *environment, const char *name,
                             enum start_flags flags)
{
	KEEP_ERRNO;

	session_start();

	const char *inherited = environment_value(environment, RECORDER_VARIABLE);

	*edit = (struct preload_edit){ environment, shim.preloaded ? linkage.own_path : shim.preload_path,
		                       session_address_for_exec(flags & REPLACES_PROCESS) };
	/* Leave it alone if this process never joined, or is itself an xtrack that starts a program. */
	if (shim.session == 0 || !*edit->shim_path ||
	    (inherited && strncmp(inherited, shim.welcome.address, SOCKET_NAME_LENGTH) != 0 &&
	     strncmp(inherited, shim.first_recorder, SOCKET_NAME_LENGTH) != 0))
		return 0;
	/* The new program inherits the seccomp filters, but its shim will not know them. */
	if (edit->recorder && (!seccomp_filters_allow_child(stages_of_new_program()) ||
	                       obstacle_forbids_preload(inspect(edit, name, flags))))
		edit->recorder = NULL;
	if (edit->recorder && !(flags & REPLACES_PROCESS))
		shim.control->children_started++;
	return preload_edit_is_done(edit) || preload_edit_size(edit) > MAX_ROOM_POINTERS ? 0 : preload_edit_size(edit);
}

const char *exec_path_at(int fd, const char *name, char *path, size_t size)
{
	char digits[DESCRIPTOR_PATH_BYTES], *first = digits + sizeof(digits);

	if (name[0] == '/' || fd == AT_FDCWD)
		return name;
	if (fd < 0 || strlen(name) + DESCRIPTOR_PATH_BYTES > size)
		return NULL;
	*--first = '\0';
	do
		*--first = (char)('0' + fd % 10);
	while ((fd /= 10) > 0);
	stpcpy(stpcpy(stpcpy(stpcpy(path, "/proc/self/fd/"), first), *name ? "/" : ""), name);
	return path;
}
