#include "common/tunables/loader_list.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READ_BYTES = 4096 };

/* The first object visited is the program. */
static int find_interpreter(struct dl_phdr_info *program, size_t size UNUSED, void *path)
{
	for (size_t i = 0; i < program->dlpi_phnum; i++)
		if (program->dlpi_phdr[i].p_type == PT_INTERP)
			*(char **)path = (char *)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr);
	return 1;
}

static int spawn_loader(char *loader, int output, pid_t *pid)
{
	char *arguments[] = { loader, "--list-tunables", NULL };
	posix_spawn_file_actions_t actions;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

	int cause = posix_spawn(pid, loader, &actions, NULL, arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	return cause;
}

static void read_output(struct loader_list *list, int input)
{
	for (ssize_t got = 1; got > 0 || (got < 0 && errno == EINTR);) {
		vec_reserve(&list->output, list->output.count + READ_BYTES);
		got = read(input, list->output.items + list->output.count, READ_BYTES);
		list->output.count += MAX(got, 0);
	}
	vec_push(&list->output, '\0');
}

/* "NAME: 0x4 (min: 0x1, max: 0x10)", or "NAME: TEXT" */
static void parse_line(struct loader_list *list, char *line)
{
	char *value = strchr(line, ':');

	if (!value)
		return;
	*value++ = '\0';

	struct listed_tunable tunable = { .name = line };
	const char *min = strstr(value, "(min:"), *max = strstr(value, "max:");

	if (min && max) {
		tunable.value = strtoull(value, NULL, 0);
		tunable.min = strtoull(min + strlen("(min:"), NULL, 0);
		tunable.max = strtoull(max + strlen("max:"), NULL, 0);
		if (tunable.min > tunable.max) /* a negative minimum, which no tunable has a use for */
			tunable.min = 0;
	} else {
		tunable.text = value + strspn(value, " ");
	}
	vec_push(&list->tunables, tunable);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct listed_tunable *)left)->name, ((const struct listed_tunable *)right)->name);
}

static bool ask_loader(struct loader_list *list, struct xt_error *err)
{
	char *loader = NULL;
	int ends[2];
	pid_t pid;

	dl_iterate_phdr(find_interpreter, &loader);
	if (!loader)
		return failure(err, "cannot list glibc's tunables: this build of xtrack has no dynamic loader");
	if (pipe2(ends, O_CLOEXEC) != 0)
		return failure(err, "cannot list glibc's tunables: %m");

	int cause = spawn_loader(loader, ends[1], &pid);

	close(ends[1]);
	read_output(list, ends[0]);
	close(ends[0]);
	if (cause != 0)
		return failure(err, "cannot list glibc's tunables: %s: %s", loader, strerror(cause));
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	for (char *rest = list->output.items; rest;)
		parse_line(list, strsep(&rest, "\n"));
	vec_sort(&list->tunables, compare_names);
	return true;
}

bool loader_list_load(struct loader_list *list, struct xt_error *err)
{
	bool asked = list->asked;

	list->asked = true;
	if (!asked && !ask_loader(list, err))
		return false;
	return list->tunables.count > 0 || failure(err, "the loader lists no tunables; that takes glibc 2.33 or later");
}

const struct listed_tunable *loader_list_find(const struct loader_list *list, struct span name)
{
	vec_for(tunable, &list->tunables)
		if (span_is(name, tunable->name))
			return tunable;
	return NULL;
}

void loader_list_destroy(struct loader_list *list)
{
	vec_free(&list->tunables);
	vec_free(&list->output);
	list->asked = false;
}
