#include "recorder/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/bytes.h"
#include "common/base/safe_open.h"
#include "recorder/log.h"

#define SUFFIX ".zst"

enum { MAX_LINKS = 40, READER_LOOK_INTERVAL_MS = 20, LOG_WAITING_AFTER_MS = 1000, SERVICE_WAITS_MS = 5000 };

/* The absolute name without its suffix. The caller frees it. */
static char *expand(const char *name, const char *program, pid_t pid)
{
	char host[HOST_NAME_MAX + 1] = "", number[16];
	AUTO_FREE char *folder = name && name[0] == '/' ? NULL : getcwd(NULL, 0);
	AUTO_FREE char *start = xasprintf("%s%s", folder ? folder : "", folder && folder[1] ? "/" : "");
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

static bool is_open_at(int fd, const struct stat *file)
{
	struct stat status;

	return fstat(fd, &status) == 0 && is_same_file(&status, file);
}

/* The descriptor that a name such as /dev/stdout or /dev/fd/3 stands for, open or not; else -1. */
static int named_descriptor(const char *name)
{
	char path[PATH_MAX], copy[PATH_MAX], target[PATH_MAX], *end;
	struct stat descriptors, status;

	snprintf(path, sizeof(path), "%s", name);
	for (int links = 0; links < MAX_LINKS && stat("/proc/self/fd", &descriptors) == 0; links++) {
		const char *folder = dirname(strcpy(copy, path)), *slash = strrchr(path, '/');
		const char *last = slash ? slash + 1 : path;
		long number = strtol(last, &end, 10);

		if (stat(folder, &status) == 0 && is_same_file(&status, &descriptors))
			return end != last && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;

		ssize_t length = readlink(path, target, sizeof(target) - 1);

		if (length <= 0)
			break;
		target[length] = '\0';
		if (snprintf(path, sizeof(path), "%s/%s", target[0] == '/' ? "" : folder, target) >= PATH_MAX)
			break;
	}
	return -1;
}

/* The descriptor does not block, so that the writer can give up on a reader that has stalled. */
static int open_when_read(const char *path, int flags, bool is_service)
{
	for (unsigned waited_ms = 0;; waited_ms += READER_LOOK_INTERVAL_MS) {
		int fd = open(path, flags | O_WRONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY, 0600), error = errno;
		struct stat status;
		bool lacks_reader = fd < 0 && error == ENXIO && stat(path, &status) == 0 && S_ISFIFO(status.st_mode);

		errno = lacks_reader ? EPIPE : error;
		/* A hand-preloaded program waits for us, and takes no signal meanwhile. */
		if (!lacks_reader || (is_service && waited_ms >= SERVICE_WAITS_MS))
			return fd;
		if (waited_ms == LOG_WAITING_AFTER_MS)
			log_info("waiting for a reader of the pipe %s", path);
		usleep(READER_LOOK_INTERVAL_MS * 1000);
	}
}

/* Takes over `fd`, which may be -1. Fails with EWOULDBLOCK if another recorder has the file. */
static bool take_file(struct output *output, int fd)
{
	struct stat status;

	if (fd < 0)
		return false;
	output->is_regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
	output->held_data = output->is_regular && status.st_size > 0;
	if ((output->is_regular && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
	    !staged_file_open(&output->file, fd, output->path)) {
		close_if_open(&fd);
		return false;
	}
	return true;
}

static bool open_path(struct output *output, bool is_service)
{
	output->has_name = true;
	output->is_new = access(output->path, F_OK) != 0;

	int fd = open_when_read(output->path, O_CREAT, is_service);

	if (fd < 0 && errno == ENOENT) {
		make_folders(output->path);
		fd = open_when_read(output->path, O_CREAT, is_service);
	}
	return take_file(output, fd);
}

static bool fail_to_open(const struct output *output, struct xt_error *err)
{
	return failure(err, "cannot write %s: %s", output->path,
	               errno == EWOULDBLOCK ? "another xtrack is recording to it"
	               : errno == EPIPE     ? "nobody reads that pipe"
	                                    : strerror(errno));
}

static bool open_descriptor(struct output *output, const char *name, int fd, bool is_service, struct xt_error *err)
{
	struct stat status;
	int flags = fcntl(fd, F_GETFL);

	/* xtrack's own are close-on-exec. */
	if (fcntl(fd, F_GETFD) != 0 || fstat(fd, &status) != 0)
		return failure(err, "cannot write %s: descriptor %d is not open", name, fd);
	if ((flags & O_ACCMODE) == O_RDONLY)
		return failure(err, "cannot write %s: descriptor %d is open for reading only", name, fd);
	if (S_ISREG(status.st_mode) && status.st_size > 0 && (flags & O_APPEND || lseek(fd, 0, SEEK_CUR) > 0))
		return failure(err, "cannot write %s: a trace cannot follow what is in that file already", name);
	if (!S_ISCHR(status.st_mode) && is_open_at(STDERR_FILENO, &status) && (fd != STDERR_FILENO || !log_is_quiet))
		return failure(err, "cannot write %s: stderr goes there too, and would damage the trace", name);
	output->path = (S_ISREG(status.st_mode) ? realpath(name, NULL) : NULL) ?: xstrdup(name);
	output->takes_stdout = !S_ISCHR(status.st_mode) && is_open_at(STDOUT_FILENO, &status);

	/* A pipe is opened afresh where that is allowed, since a copy would share the original's flags. */
	int own = S_ISFIFO(status.st_mode) ? open_when_read(name, 0, is_service) : -1;

	return take_file(output, own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 0)) || fail_to_open(output, err);
}

static bool names_folder(const char *name)
{
	const char *slash = strrchr(name, '/'), *last = slash ? slash + 1 : name;

	return strcmp(last, "") == 0 || strcmp(last, ".") == 0 || strcmp(last, "..") == 0;
}

static bool names_stream(const char *name)
{
	struct stat status;

	return stat(name, &status) == 0 && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode));
}

bool output_create(struct output *output, const char *name, const char *program, pid_t pid, bool is_service,
                   struct xt_error *err)
{
	int descriptor = name ? named_descriptor(name) : -1;

	*output = (struct output){ 0 };
	if (descriptor >= 0)
		return open_descriptor(output, name, descriptor, is_service, err);
	if (name && names_folder(name))
		return failure(err, "%s is a folder; give a name for the trace, such as %s%strace", name, name,
		               name[strlen(name) - 1] == '/' ? "" : "/");

	bool is_stream = name && names_stream(name);
	AUTO_FREE char *stem = expand(name, program, pid);

	output->path = is_stream ? xstrdup(name) : xasprintf("%s" SUFFIX, stem);

	bool is_open = open_path(output, is_service);

	if (!is_open && errno == EWOULDBLOCK && is_service) {
		free(output->path);
		output->path = xasprintf("%s.%d" SUFFIX, stem, pid);
		is_open = open_path(output, is_service);
	}
	return is_open || fail_to_open(output, err);
}

char *output_stem(const char *name, const char *program, pid_t pid, struct xt_error *err)
{
	if (name && (named_descriptor(name) >= 0 || names_folder(name) || names_stream(name))) {
		error_set(err, "cannot rotate %s; give a name for the files, such as traces/service", name);
		return NULL;
	}
	return expand(name, program, pid);
}

bool output_create_at(struct output *output, char *path, struct xt_error *err)
{
	*output = (struct output){ .path = path };
	return open_path(output, false) || fail_to_open(output, err);
}

void output_begin(struct output *output)
{
	output->has_begun = true;
	if (!staged_file_commit(&output->file))
		output->error = errno;
	/* A trace holds command lines and paths. */
	else if (output->is_regular)
		fchmod(output->file.fd, 0600);
}

static bool copy_to_new_file(const char *from, char *to)
{
	make_folders(to);

	AUTO_CLOSE int source = open(from, O_RDONLY | O_CLOEXEC);
	int copy = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool copied = copy >= 0 && copy_content(source, copy);

	return copy >= 0 && close(copy) == 0 && copied;
}

/* The program may have moved or removed the trace, as `make clean` does. The descriptor still has it. */
static void keep_reachable(struct output *output)
{
	struct stat status;
	char by_descriptor[32];

	if (stat(output->path, &status) == 0 && is_open_at(output->file.fd, &status))
		return;
	snprintf(by_descriptor, sizeof(by_descriptor), "/proc/self/fd/%d", output->file.fd);

	char *path = fstat(output->file.fd, &status) == 0 && status.st_nlink > 0 ? realpath(by_descriptor, NULL) : NULL;

	if (!path) {
		/* A file that has taken the name meanwhile is not ours to replace. */
		path = access(output->path, F_OK) != 0 ? xstrdup(output->path)
		                                       : xasprintf("%s.%d", output->path, getpid());
		if (!copy_to_new_file(by_descriptor, path))
			output->error = errno;
	}
	if (strcmp(path, output->path) != 0)
		complain("%s was moved or replaced during the run; the trace is %s", output->path, path);
	free(output->path);
	output->path = path;
}

void output_close(struct output *output)
{
	if (output->has_begun && output->is_regular && output->has_name && output->error == 0)
		keep_reachable(output);
	/* A file that held data has not been touched; any other has the start of a trace in it. */
	if (!output->has_begun && output->is_regular && !output->held_data)
		(void)!(output->is_new ? unlink(output->path) : ftruncate(output->file.fd, 0));
	staged_file_abandon(&output->file);
	if (close(output->file.fd) != 0 && output->error == 0)
		output->error = errno;
}
