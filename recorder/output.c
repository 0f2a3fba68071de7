#include "recorder/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/bytes.h"

#define SUFFIX ".zst"

/* The absolute name without its suffix. The caller frees it. */
static char *expand(const char *name, const char *program, pid_t pid)
{
	char host[HOST_NAME_MAX + 1] = "", number[16];
	char *folder = name && name[0] == '/' ? NULL : getcwd(NULL, 0);
	char *start = xasprintf("%s%s", folder ? folder : "", folder && folder[1] ? "/" : "");
	buffer text = { 0 };

	gethostname(host, sizeof(host) - 1);
	snprintf(number, sizeof(number), "%d", pid);
	buffer_bytes(&text, start, strlen(start));
	for (const char *next = name ? name : "xtrack.%n.%p"; *next; next++) {
		const char *value = next[0] != '%' ? NULL : next[1] == 'h' ? host : next[1] == 'p' ? number : NULL;

		value = !name && strncmp(next, "%n", 2) == 0 ? program : value;
		buffer_bytes(&text, value ? value : next, value ? strlen(value) : 1);
		next += value != NULL;
	}
	if (text.count > strlen(SUFFIX) &&
	    memcmp(text.items + text.count - strlen(SUFFIX), SUFFIX, strlen(SUFFIX)) == 0)
		text.count -= strlen(SUFFIX);
	vec_push(&text, '\0');
	free(start);
	free(folder);
	return (char *)text.items;
}

static void make_folders(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0777);
		*slash = '/';
	}
}

/* Fails with EWOULDBLOCK if another recorder has the file. */
static int open_for_recording(char *path)
{
	int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, fd = open(path, flags, 0600);
	struct stat status;

	if (fd < 0 && errno == ENOENT) {
		make_folders(path);
		fd = open(path, flags, 0600);
	}
	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
		return fd;
	if ((flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
	    (status.st_size > 0 && ftruncate(fd, 0) != 0)) {
		int error = errno;

		close(fd);
		errno = error;
		return -1;
	}
	/* A trace holds command lines and paths. */
	fchmod(fd, 0600);
	return fd;
}

bool output_create(struct output *output, const char *name, const char *program, pid_t pid, bool may_rename,
                   struct xt_error *err)
{
	struct stat status;
	char *stem = expand(name, program, pid);
	bool exists = name && stat(name, &status) == 0;
	bool is_stream = exists && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode));

	output->path = is_stream ? xstrdup(name) : xasprintf("%s" SUFFIX, stem);
	output->fd = -1;
	if (name && (stem[strlen(stem) - 1] == '/' || (exists && S_ISDIR(status.st_mode))))
		error_set(err, "%s is a folder; give a name for the trace, such as %s%strace", name, name,
		          name[strlen(name) - 1] == '/' ? "" : "/");
	else if ((output->fd = open_for_recording(output->path)) < 0 && errno == EWOULDBLOCK && may_rename) {
		free(output->path);
		output->path = xasprintf("%s.%d" SUFFIX, stem, pid);
		if ((output->fd = open_for_recording(output->path)) < 0)
			error_set(err, "cannot write %s: %m", output->path);
	} else if (output->fd < 0) {
		error_set(err, "cannot write %s: %s", output->path,
		          errno == EWOULDBLOCK ? "another xtrack is recording to it" : strerror(errno));
	}
	free(stem);
	return output->fd >= 0;
}

void output_discard(struct output *output)
{
	struct stat status;

	if (lstat(output->path, &status) == 0 && S_ISREG(status.st_mode))
		unlink(output->path);
}
