#include "common/tunables/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/bytes.h"

/* The first object visited is the program. */
static int find_interpreter(struct dl_phdr_info *program, size_t size UNUSED, void *path)
{
	for (size_t i = 0; i < program->dlpi_phnum; i++)
		if (program->dlpi_phdr[i].p_type == PT_INTERP)
			*(char **)path = (char *)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr);
	return 1;
}

static int spawn_loader(char **arguments, int output, pid_t *pid)
{
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

	int cause = posix_spawn(pid, arguments[0], &actions, NULL, arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	return cause;
}

char *loader_ask(char **arguments, struct xt_error *err)
{
	int ends[2];
	pid_t pid;

	arguments[0] = NULL;
	dl_iterate_phdr(find_interpreter, arguments);
	if (!arguments[0]) {
		error_set(err, "this build of xtrack has no dynamic loader to ask");
		return NULL;
	}
	if (pipe2(ends, O_CLOEXEC) != 0) {
		error_set(err, "cannot run %s: %m", arguments[0]);
		return NULL;
	}

	int cause = spawn_loader(arguments, ends[1], &pid);
	buffer output = { 0 };

	close(ends[1]);
	if (cause == 0) {
		buffer_read(&output, ends[0], SIZE_MAX);
		vec_push(&output, '\0');
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	} else {
		error_set(err, "cannot run %s: %s", arguments[0], strerror(cause));
	}
	close(ends[0]);
	return (char *)output.items;
}
