#include "recorder/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/procfs.h"
#include "common/base/safe_open.h"
#include "common/protocol/older_systems.h"
#include "common/protocol/preload_env.h"
#include "recorder/log.h"
#include "recorder/obstacle_text.h"

enum { GO, GO_WITH_STDOUT_MOVED };
enum { LOOK_INTERVAL_MS = 20 };

void launch_take_over(struct inheritance *inheritance)
{
	for (size_t timer = 0; timer < LENGTH(inheritance->timers); timer++)
		setitimer(timer, &(struct itimerval){ 0 }, &inheritance->timers[timer]);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inheritance->on_child);
	getrlimit(RLIMIT_NOFILE, &inheritance->open_files);
	setrlimit(RLIMIT_NOFILE,
	          &(struct rlimit){ inheritance->open_files.rlim_max, inheritance->open_files.rlim_max });
	/* A closed standard descriptor stays closed for the program, and must not become one of ours. */
	fill_standard_descriptors(O_RDWR | O_CLOEXEC);
}

static void apply_tunables(const tunable_set *tunables)
{
	if (tunables->count == 0)
		return;

	AUTO_FREE char *merged = tunable_set_merge(tunables, getenv("GLIBC_TUNABLES"));

	setenv("GLIBC_TUNABLES", merged, 1);
	if (tunable_set_needs_debug_library(tunables)) {
		const char *preload = getenv("LD_PRELOAD");
		AUTO_FREE char *list =
			xasprintf("%s%s%s", preload ? preload : "", preload ? ":" : "", MALLOC_DEBUG_LIBRARY);

		setenv("LD_PRELOAD", list, 1);
	}
}

/* A value that the user has given stays. */
static void turn_off_pools(void)
{
	static const char *const settings[][2] = {
		{ "PYTHONMALLOC", "malloc" },
		{ "G_SLICE", "always-malloc" },
		{ "GLIBCXX_FORCE_NEW", "1" },
		{ "USE_ZEND_ALLOC", "0" },
		{ "ARROW_DEFAULT_MEMORY_POOL", "system" },
	};

	for (size_t i = 0; i < LENGTH(settings); i++)
		setenv(settings[i][0], settings[i][1], false);
}

static bool is_on_path(const char *name)
{
	char *folders = xstrdup(getenv("PATH") ?: ""), *rest = folders;
	bool found = false;

	for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", *folder ? folder : ".", name);

		found = access(path, F_OK) == 0;
	}
	free(folders);
	return found;
}

static int report_exec_failure(const char *program, int error)
{
	struct stat status;
	bool exists = strchr(program, '/') && stat(program, &status) == 0;

	/* execvp() gives EACCES too if PATH merely has a folder that we may not search. */
	if (error == EACCES && !strchr(program, '/') && !is_on_path(program))
		error = ENOENT;
	if (error == ENOENT && exists)
		complain("cannot run %s: its interpreter or loader is missing", program);
	else if (error == ENOENT && !strchr(program, '/') && access(program, X_OK) == 0)
		complain("cannot run %s: it is not on PATH; for the file here, say ./%s", program, program);
	else if (error == ENOENT)
		complain("cannot run %s: no such program; check the path, or PATH", program);
	else if (exists && S_ISDIR(status.st_mode))
		complain("cannot run %s: it is a folder", program);
	else
		complain("cannot run %s: %s%s", program, strerror(error),
		         error == EACCES ? "; is it executable (chmod +x)?" : "");
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

int launch_check(const struct options *options, const char *shim_path)
{
	char found[PATH_MAX];
	const char *name = options->words[0], *path = program_find(name, getenv("PATH"), found, sizeof(found));
	enum obstacle obstacle = path ? obstacle_in_environment(path, environ) : OBSTACLE_NONE;

	if (obstacle != OBSTACLE_NONE)
		complain("%s cannot be traced: it %s. %s.%s", name, obstacle_texts[obstacle].cause,
		         obstacle_texts[obstacle].remedy,
		         obstacle == OBSTACLE_SANITIZER ? " It runs now, and no trace is written." : "");
	/* With no path this fails, and tells exactly why. */
	if (!path || obstacle == OBSTACLE_SANITIZER) {
		apply_tunables(&options->tunables);
		execvp(name, options->words);
		return report_exec_failure(name, errno);
	}
	if (obstacle != OBSTACLE_NONE)
		return EXIT_OWN_FAILURE;
	if (strpbrk(shim_path, ":;$")) {
		complain("%s: the loader cannot preload from a path with ':', ';' or '$' in it; move xtrack",
		         shim_path);
		return EXIT_OWN_FAILURE;
	}
	return 0;
}

/* systemd names the process that its sockets and its watchdog are for, and a program ignores them if that is another.
 */
static void readdress_service_variables(void)
{
	static const char *const names[] = { "LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID" };
	char xtracks[16], own[16];

	snprintf(xtracks, sizeof(xtracks), "%d", getppid());
	snprintf(own, sizeof(own), "%d", getpid());
	if (strcmp(getenv("LISTEN_PID") ?: "", xtracks) == 0)
		unsetenv("LISTEN_PIDFDID");
	for (size_t i = 0; i < LENGTH(names); i++)
		if (strcmp(getenv(names[i]) ?: "", xtracks) == 0)
			setenv(names[i], own, 1);
}

_Noreturn static void become_program(int channel, const struct options *options, const struct inheritance *inheritance,
                                     const char *shim_path, const char *recorder)
{
	char go;

	apply_tunables(&options->tunables);
	if (options->unpool)
		turn_off_pools();
	readdress_service_variables();

	struct preload_edit edit = { environ, shim_path, recorder };

	environ = preload_edit_apply(&edit, xcalloc(preload_edit_size(&edit), sizeof(char *)));
	if (read(channel, &go, 1) != 1)
		_exit(EXIT_OWN_FAILURE);
	if (go == GO_WITH_STDOUT_MOVED)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
	sigaction(SIGCHLD, &inheritance->on_child, NULL);
	for (size_t timer = 0; timer < LENGTH(inheritance->timers); timer++)
		setitimer(timer, &inheritance->timers[timer], NULL);
	execvp(options->words[0], options->words);

	int error = errno;

	send(channel, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(EXIT_CANNOT_RUN);
}

bool launch_prepare(struct launch *launch, const struct options *options, const struct inheritance *inheritance,
                    const char *shim_path, const char *recorder, struct xt_error *err)
{
	int channel[2];

	/* Daemons come back to us, so we know when the last one has gone. */
	if (!options->no_follow)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) != 0 || (launch->pid = fork()) < 0)
		return failure(err, "cannot start a process: %m");
	close(channel[launch->pid == 0 ? 0 : 1]);
	if (launch->pid == 0)
		become_program(channel[1], options, inheritance, shim_path, recorder);
	launch->channel = channel[0];
	return true;
}

void launch_cancel(struct launch *launch)
{
	/* It may have been stopped. */
	kill(launch->pid, SIGKILL);
	close(launch->channel);
	waitpid(launch->pid, NULL, 0);
}

int launch_start(struct launch *launch, struct job *job, const char *program, bool moves_stdout)
{
	char go = moves_stdout ? GO_WITH_STDOUT_MOVED : GO;
	int error = 0;

	send(launch->channel, &go, 1, MSG_NOSIGNAL);
	/* It may be stopped before its exec. */
	while (poll(&(struct pollfd){ .fd = launch->channel, .events = POLLIN }, 1, LOOK_INTERVAL_MS) == 0)
		job_update(job);
	if (read(launch->channel, &error, sizeof(error)) == sizeof(error)) {
		launch_cancel(launch);
		return report_exec_failure(program, error);
	}
	close(launch->channel);
	return 0;
}

void launch_drop_descriptors(void)
{
	AUTO_FREE descriptor_list fds = { 0 };

	redirect_to_null(STDIN_FILENO);
	redirect_to_null(STDOUT_FILENO);
	/* All of ours are close-on-exec, and none that came through exec is. */
	procfs_list_own_descriptors(&fds);
	vec_for(fd, &fds)
		if (*fd > STDERR_FILENO && fcntl(*fd, F_GETFD) == 0)
			close(*fd);
}

void launch_close_all_but(int kept, int also_kept)
{
	int last_kept = MAX(MAX(kept, also_kept), STDERR_FILENO);

	for (int fd = STDERR_FILENO + 1; fd < last_kept; fd++)
		if (fd != kept && fd != also_kept)
			close(fd);
	close_descriptors_from(last_kept + 1);
}

void launch_end_like(int wait_status)
{
	if (!WIFSIGNALED(wait_status))
		exit(WEXITSTATUS(wait_status));

	sigset_t fatal;

	/* Our core dump would take the place of the program's, so the shell cannot tell of that one. */
	if (WCOREDUMP(wait_status))
		log_info("the program dumped core");
	prctl(PR_SET_DUMPABLE, 0);
	signal(WTERMSIG(wait_status), SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, WTERMSIG(wait_status));
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(WTERMSIG(wait_status));
	_exit(128 + WTERMSIG(wait_status));
}
